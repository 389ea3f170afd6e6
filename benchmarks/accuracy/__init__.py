"""Scores of the defaults, with all labels, few, or unfair ones; and what each part adds."""

"""Tables for the person who checks a model's answers, or its training labels."""

from skhtc.review._label_issues import find_label_issues
from skhtc.review._queue import prediction_table
from skhtc.review._writing import write_table

__all__ = ["find_label_issues", "prediction_table", "write_table"]

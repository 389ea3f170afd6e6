"""Work for the person who labels rows, or checks a model's answers and its training labels."""

from skhtc.review._choosing import rows_to_label
from skhtc.review._label_issues import find_label_issues
from skhtc.review._queue import prediction_table
from skhtc.review._sheet_reading import read_review_sheet
from skhtc.review._sheet_writing import write_review_sheet
from skhtc.review._writing import write_table

__all__ = [
    "find_label_issues",
    "prediction_table",
    "read_review_sheet",
    "rows_to_label",
    "write_review_sheet",
    "write_table",
]

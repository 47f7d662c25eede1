"""Questions about models, runs and numbers. Each answer is plain data that prints well."""

from .calibration import Grid, by_channel, calibrate, sqnr_db
from .float_fields import float_fields

__all__ = ["Grid", "by_channel", "calibrate", "float_fields", "sqnr_db"]

"""Questions about models, runs and numbers. Each answer is plain data that prints well."""

from .alignment import Packing
from .calibration import Grid, by_channel, calibrate, sqnr_db
from .float_fields import float_fields
from .headroom import Headroom

__all__ = ["Grid", "Headroom", "Packing", "by_channel", "calibrate", "float_fields", "sqnr_db"]

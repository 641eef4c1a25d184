# MOVED: use .plan
from .plan import restamp_requirement

__all__ = ["restamp_requirement"]

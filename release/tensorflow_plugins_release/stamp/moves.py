# MOVED: use .plan
from .plan import Move, StampPlan, make_plan

__all__ = ["Move", "StampPlan", "make_plan"]

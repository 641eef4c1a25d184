"""What `diff` needs to know of a wheel. A channel stores it, so the wheel can be elsewhere."""

from .wheel_inventory import BinaryNeeds, Inventory, Item

__all__ = ["BinaryNeeds", "Inventory", "Item"]

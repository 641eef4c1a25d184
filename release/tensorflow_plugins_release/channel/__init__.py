"""A channel: a static package index in a folder, which any web server can serve."""

from .adding import Added, add_to_channel
from .holdings import ChannelFile, ChannelVersion
from .pruning import Pruned, Retention, prune_channel
from .storage import check_channel, is_channel, list_channel
from .yanking import yank

__all__ = [
    "Added",
    "ChannelFile",
    "ChannelVersion",
    "Pruned",
    "Retention",
    "add_to_channel",
    "check_channel",
    "is_channel",
    "list_channel",
    "prune_channel",
    "yank",
]

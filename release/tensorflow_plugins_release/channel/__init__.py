"""A channel: a static package index in a folder, which any web server can serve.

`record` says what the channel holds, and `pages` are made from that alone. `storage` opens and
saves both, through a `transaction`. `adding`, `pruning` and `yanking` are the three changes.
"""

from .adding import Added, add_to_channel
from .pruning import Pruned, Retention, prune_channel
from .record import ChannelFile, ChannelVersion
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

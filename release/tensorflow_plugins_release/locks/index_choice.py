"""Which indexes a lock is resolved from."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from tensorflow_plugins_loader.support.errors import InputError

from ..index_old import IndexGateway, IndexOptions, host_of, project_options
from ..index_old.options import is_absent
from ..progress import Progress
from .inputs.controls import Controls
from .inputs.directives import LOCATION_OPTIONS, Directive
from .inputs.reading import Inputs
from .options import LockOptions


@dataclass(frozen=True)
class IndexChoice:
    """The index options of one run, which win over the inputs' and over pip's configuration."""

    index_url: str | None = field(default=None, repr=False)
    extra_index_urls: Sequence[str] = field(default=(), repr=False)
    find_links: Sequence[str | Path] = field(default=(), repr=False)
    no_index: bool = False
    sources: Mapping[str, str | Path] = field(default_factory=dict, repr=False)
    """The one index or folder of a package, by its name. These add to the `sources` setting."""

    @property
    def assignments(self) -> list[str]:
        return [f"{name}={location}" for name, location in self.sources.items()]


def index_options(
    directives: Sequence[Directive], controls: Controls, options: LockOptions, choice: IndexChoice
) -> IndexOptions:
    """pip's configuration, changed by the inputs' options and then by the run's own."""
    chosen = project_options(options.root, choice.assignments)
    for directive in directives:
        if not (directive.option == "--index-url" and choice.index_url):
            directive.line.require_variables()
            chosen = _apply(directive, chosen)
    links = tuple(map(str, choice.find_links))
    for location in filter(None, (choice.index_url, *choice.extra_index_urls, *links)):
        if is_absent(location):
            raise InputError(f"{host_of(location)}: there is no such folder or file.")
    return replace(
        chosen,
        index_url=choice.index_url or chosen.index_url,
        extra_index_urls=(*chosen.extra_index_urls, *choice.extra_index_urls),
        find_links=(*chosen.find_links, *links),
        no_index=choice.no_index or chosen.no_index,
        cooldown=controls.cooldown,
    )


@contextmanager
def open_index(
    inputs: Inputs, options: LockOptions, choice: IndexChoice, progress: Progress
) -> Iterator[IndexGateway]:
    indexes = index_options(inputs.directives, inputs.controls, options, choice)
    with IndexGateway(indexes, progress, locks=True) as gateway:
        gateway.client.prefetch(it.name for it in inputs.requirements if not it.url)
        yield gateway


def _apply(directive: Directive, options: IndexOptions) -> IndexOptions:
    location = directive.location
    if directive.option in LOCATION_OPTIONS and is_absent(location):
        raise directive.line.error("There is no such folder or file.")
    match directive.option:
        case "--index-url":
            # As in pip, this drops the extra indexes that came before it.
            return replace(options, index_url=location, extra_index_urls=())
        case "--extra-index-url":
            return replace(options, extra_index_urls=(*options.extra_index_urls, location))
        case "--find-links":
            return replace(options, find_links=(*options.find_links, location))
        case "--trusted-host":
            return replace(options, trusted_hosts=(*options.trusted_hosts, directive.value))
        case "--no-index":
            return replace(options, no_index=True)
    return options

"""A plugin's source code: finding all of it, and importing it from memory, as a worker without its files must."""

import ast
import linecache
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from importlib.util import resolve_name, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from asqp.errors import InputError
from asqp.files import read_text
from asqp.plugin_errors import PLUGIN_FILES

#: Of a plugin's modules together, in characters. They travel with each of its tasks.
SIZE_LIMIT = 2_000_000


class Source(NamedTuple):
    path: str
    text: str


def sources_from(module: str, path: Path, root: Path, only: str | None = None) -> dict[str, Source]:
    """The module's source and that of all modules below `root` that it imports, or of those in the package `only`."""
    found, left = dict[str, Source](), [(module, path), *_files_of(module, root) * bool(only)]
    for name, file in left:
        if name in found:
            continue
        found[name] = Source(str(file), read_text(file, SIZE_LIMIT) if file.exists() or name == module else "")
        if sum(len(source.text) for source in found.values()) > SIZE_LIMIT:
            raise InputError(f"{path}: with the files that it imports, the plugin is over 2 MB. Keep data out of it.")
        package = name if file.name == "__init__.py" else name.rpartition(".")[0]
        for imported in _imports(ast.parse(found[name].text, file), package):
            top = imported.partition(".")[0]
            if top == only or not (only or top == "asqp" or top in sys.stdlib_module_names):
                left += _files_of(imported, root)
    return found


def _imports(tree: ast.AST, package: str) -> Iterator[str]:
    """Also those within functions, and each name of a `from` import, since it may be a module."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            with suppress(ImportError):  # running the plugin reports a relative import that leads nowhere
                module = resolve_name("." * node.level + (node.module or ""), package)
                yield from (f"{module}.{alias.name}" for alias in node.names)


def _files_of(module: str, root: Path) -> list[tuple[str, Path]]:
    """The module and its packages, as far as they are below `root`. A package need not have an `__init__.py`."""
    parts, files = module.split("."), []
    for count in range(1, len(parts) + 1):
        package, plain = root.joinpath(*parts[:count], "__init__.py"), root.joinpath(*parts[:count]).with_suffix(".py")
        files.append((".".join(parts[:count]), plain if plain.is_file() and not package.is_file() else package))
    while files and not files[-1][1].is_file():
        files.pop()
    return files


class _Importer(MetaPathFinder, Loader):
    def __init__(self) -> None:
        self.sources: dict[str, Source] = {}

    def find_spec(self, fullname: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if (source := self.sources.get(fullname)) is None:
            return None
        folders = [str(Path(source.path).parent)] if Path(source.path).name == "__init__.py" else None
        return spec_from_file_location(fullname, source.path, loader=self, submodule_search_locations=folders)

    def exec_module(self, module: ModuleType) -> None:
        path, text = self.sources[module.__name__]
        linecache.cache[path] = len(text), None, text.splitlines(True), path  # for tracebacks
        exec(compile(text, path, "exec", dont_inherit=True), vars(module))


_IMPORTER = _Importer()


def import_afresh(module: str, sources: Mapping[str, Source]) -> None:
    """Runs exactly these sources, whatever was imported under their names before."""
    _IMPORTER.sources |= sources
    PLUGIN_FILES.update(source.path for source in sources.values())
    if _IMPORTER not in sys.meta_path:
        sys.meta_path.insert(0, _IMPORTER)
    for name in sources:
        sys.modules.pop(name, None)
    import_module(module)

"""The layers of docs/development.md."""

import ast
import graphlib
import importlib.util
import re

import pytest

from .support import ROOT

PACKAGE = "msprof_analysis"
LAYERS = [
    {"__main__"},
    {"_cli"},
    {"__init__"},
    {"_diff"},
    {"analysis", "processors", "_report", "_regression", "_convert"},
    {"_advice"},
    {"_summary", "_comparing"},
    {"_api", "_replay"},
    {"_analysis", "_export"},
    {"_view", "_processors"},
    {"_sources", "_storage"},
    {"_tables", "_workers"},
    {"_base"},
    {"errors"},
]
DEPTH = {name: depth for depth, layer in enumerate(LAYERS) for name in layer}
FILES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in (ROOT / PACKAGE).rglob("*.py")
}
TREES = {module: ast.parse(path.read_text()) for module, path in FILES.items()}


def part_of(module):
    return [*module.split("."), "__init__"][1]


def imports_of(module):
    """Pairs of a module and the name taken from it, also within functions and for type checking."""
    package = module if FILES[module].name == "__init__.py" else module.rpartition(".")[0]
    aliases = {}
    for node in ast.walk(TREES[module]):
        if isinstance(node, ast.Import):
            assert not any(alias.name.startswith(PACKAGE) for alias in node.names), module
        if isinstance(node, ast.ImportFrom):
            source = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            for alias in node.names if source.startswith(PACKAGE) else ():
                if (submodule := f"{source}.{alias.name}") in FILES:
                    aliases[alias.asname or alias.name] = submodule
                    yield submodule, None
                else:
                    yield source, alias.name
    for node in ast.walk(TREES[module]):
        if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name) and node.value.id in aliases:
            yield aliases[node.value.id], node.attr


IMPORTS = {module: set(imports_of(module)) for module in FILES}
CROSSINGS = [
    (module, source, name)
    for module, imports in IMPORTS.items()
    for source, name in imports
    if part_of(source) != part_of(module)
]


def offered_by(package):
    assignments = (node for node in TREES[package].body if isinstance(node, ast.Assign))
    return next((ast.literal_eval(node.value) for node in assignments if node.targets[0].id == "__all__"), [])


def is_offered(source, name):
    """By name in its package's `__all__`; or public, in a module that is listed there."""
    package, submodule = ".".join(source.split(".")[:2]), source.split(".")[2:]
    if submodule:
        return submodule[0] in offered_by(package) and not re.match("_[^_]", name or "")
    return name is None or name in offered_by(package)


def test_the_imports_are_found():
    assert (f"{PACKAGE}._summary.gather", f"{PACKAGE}._view", "Device") in CROSSINGS
    assert (f"{PACKAGE}._summary.gather", f"{PACKAGE}._analysis", "time_by_step") in CROSSINGS
    assert not is_offered(f"{PACKAGE}._view.reader", "Reader")
    assert not is_offered(f"{PACKAGE}._view", "Reader")


def test_imports_point_down():
    assert [own for own in CROSSINGS if DEPTH[part_of(own[1])] <= DEPTH[part_of(own[0])]] == []


def test_there_is_no_import_cycle():
    graph = {module: {source for source, _ in imports} for module, imports in IMPORTS.items()}
    assert set(graphlib.TopologicalSorter(graph).static_order()) >= set(FILES)  # A cycle raises.


def test_only_what_a_package_offers_is_imported():
    assert [own for own in CROSSINGS if not is_offered(*own[1:])] == []


def test_no_private_attribute_of_another_object_is_used():
    allowed = {"_asdict", "_replace", "_fields", "_import_from_c", "_exit"}
    for module, tree in TREES.items():
        names = {node.attr for node in ast.walk(tree) if isinstance(node, ast.Attribute)}
        own = set(re.findall(r"(?:def |self\.|cls\.|^ +)(_\w+)", FILES[module].read_text(), re.MULTILINE))
        assert {name for name in names if re.match("_[^_]", name)} - own - allowed == set(), module


@pytest.mark.parametrize(
    ("library", "users"),
    [
        (r"pyarrow\.(parquet|dataset)", {"_storage"}),
        ("pandas", {"_base", "_advice", "_api", "_comparing", "_diff", "_regression"}),
        ("scipy", {"_replay"}),
        ("sqlalchemy", {"_sources"}),
    ],
)
def test_a_library_stays_in_its_layer(library, users):
    pattern = re.compile(rf"^\s*(import|from) {library}\b", re.MULTILINE)
    assert {part_of(module) for module, path in FILES.items() if pattern.search(path.read_text())} == users

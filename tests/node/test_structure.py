"""What docs/architecture.md says of the code, where import-linter cannot hold it."""

import re
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

import grimp
import pytest

import tieline
from tests.support.bus import Bus
from tieline.doors.methods import METHODS
from tieline.store.migrate import migrations
from tieline_proto import node_pb2 as api

ROOT = Path(tieline.__file__).parent
SOURCES = {str(file.relative_to(ROOT)): file.read_text() for file in ROOT.rglob("*.py")}
SQL = re.compile(r"\b(SELECT .+ FROM|WHERE \w|INSERT (OR \w+ )?INTO|DELETE FROM|UPDATE \w+ SET|PRAGMA )")
WRITE = re.compile(r'(?:INTO|DELETE FROM|UPDATE|__init__\(store,) "?([a-z_]+)\b')


def test_sql_lies_only_in_the_store():
    holders = {name for name, source in SOURCES.items() if SQL.search(source)}
    assert holders and {name for name in holders if not name.startswith("store/")} == set()


def test_each_table_is_written_by_one_module():
    writers = defaultdict(set)
    for name, source in SOURCES.items():
        if name.startswith("store/") and not name.startswith("store/migrations/"):
            for table in WRITE.findall(source):
                writers[table].add(name)
    assert writers["inbox"] == {"store/inbox.py"}
    assert {table: names for table, names in writers.items() if len(names) > 1} == {}


def test_no_modules_import_each_other_in_a_circle():
    graph = grimp.build_graph("tieline", "tieline_relay", exclude_type_checking_imports=True, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    imports["tieline"] -= {"tieline.client", "tieline.client.values"}  # Only when they are asked for.
    assert len(list(TopologicalSorter(imports).static_order())) == len(imports)


def test_every_method_of_the_service_has_a_row():
    assert set(METHODS) == set(api.DESCRIPTOR.services_by_name["Node"].methods_by_name)


def test_migrations_are_numbered_without_a_gap():
    assert [int(file.name.lstrip("_")[:4]) for file in migrations()] == list(range(1, len(migrations()) + 1))


def test_a_view_that_writes_is_a_fault():
    store = Bus().nodes[0].store
    with pytest.raises(AssertionError, match="a view writes nothing"), store.reading():
        store.set_meta("anything", 1)

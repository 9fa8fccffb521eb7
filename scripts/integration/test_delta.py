"""plabatch on tables that delta-rs writes. The reference is delta-rs's own reading of each."""

import json
import unittest
import uuid
from datetime import UTC, date, datetime
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from common import Case, plabatch, stores
from deltalake import DeltaTable, QueryBuilder, write_deltalake


def batch(number: int) -> pa.Table:
    """Return 200 rows whose IDs no other batch has."""
    rows = stores(200, 4, seed=number)
    return rows.set_column(0, "id", pc.add(rows["id"], 1000 * number))


class Delta(Case):
    def setUp(self) -> None:
        super().setUp()
        self.table = self.folder / "my table"
        self.log = self.table / "_delta_log"
        self.models = self.folder / "models.parquet"

    def train(self, source: Path, code: int = 0) -> str:
        return plabatch("train", source, "--features=x0,x1,x2,x3", "--epochs=2", "--force", "--out", self.models, code=code)

    def read_by_plabatch(self, source: Path, *columns: str) -> dict[str, list[object]]:
        out = self.folder / "predictions.parquet"
        self.train(source)
        plabatch("predict", self.models, source, "--keep", ",".join(("id", *columns)), "--out", out)
        return pq.read_table(out, columns=["id", *columns]).sort_by("id").to_pydict()

    def assert_same_rows(self, source: str = "", where: str = "true") -> None:
        query = f"select id, cast(store as string) as store from t where {where} order by id"
        want = pa.table(QueryBuilder().register("t", DeltaTable(self.table)).execute(query).read_all()).to_pydict()
        got = self.read_by_plabatch(self.table / source, "store")
        self.assertEqual(got["id"], want["id"])
        self.assertEqual([str(store) for store in got["store"]], want["store"])

    def write_history(self) -> None:
        for number in range(3):
            write_deltalake(self.table, batch(number), mode="append", partition_by=["store"])
        DeltaTable(self.table).delete("id % 7 = 0")

    def checkpoint(self) -> tuple[str, pa.Table]:
        """Leave a checkpoint in place of all earlier commits, and return its version and rows."""
        DeltaTable(self.table).create_checkpoint()
        for commit in sorted(self.log.glob("*.json"))[:-1]:
            commit.unlink()
        (path,) = self.log.glob("*.checkpoint.parquet")
        return path.name[:20], pq.read_table(path)

    def replace_checkpoint(self) -> tuple[str, pa.Table]:
        version, rows = self.checkpoint()
        (self.log / f"{version}.checkpoint.parquet").unlink()
        (self.log / "_last_checkpoint").unlink()
        return version, rows

    def test_every_operation(self) -> None:
        write_deltalake(self.table, batch(0), partition_by=["store"], configuration={"delta.enableChangeDataFeed": "true"})
        operations = {
            "append": lambda t: write_deltalake(t, batch(1), mode="append"),
            "delete": lambda t: t.delete("id % 3 = 0"),
            "update": lambda t: t.update({"store": "9"}, predicate="id % 5 = 0"),
            "merge": lambda t: t.merge(batch(0), "s.id = t.id", "s", "t").when_not_matched_insert_all().execute(),
            "checkpoint": lambda _: self.checkpoint(),
            "compact": lambda t: t.optimize.compact(),
            "overwrite": lambda t: write_deltalake(t, batch(2), mode="overwrite"),
            "restore": lambda t: t.restore(t.version() - 1),
            "vacuum": lambda t: t.vacuum(0, dry_run=False, enforce_retention_duration=False),
        }
        for name, operate in operations.items():
            with self.subTest(name):
                operate(DeltaTable(self.table))
                self.assert_same_rows()

    def test_parts_of_a_table(self) -> None:
        self.write_history()
        self.assert_same_rows("store=1", "store = 1")
        self.assert_same_rows("store=[12]/*.parquet", "store in (1, 2)")
        self.assert_same_rows("**/*.parquet")

    def test_multi_part_checkpoint(self) -> None:
        self.write_history()
        version, rows = self.replace_checkpoint()
        for part in range(3):
            pq.write_table(rows.take(list(range(part, len(rows), 3))), self.log / f"{version}.checkpoint.{part + 1:010}.{3:010}.parquet")
        DeltaTable(self.table).delete("store = 2")
        self.assert_same_rows()

    def test_v2_checkpoint(self) -> None:
        self.write_history()
        want = self.read_by_plabatch(self.table, "store")
        first = [json.loads(line) for line in (self.log / f"{0:020}.json").read_text().splitlines()]
        version, rows = self.replace_checkpoint()
        sidecar = self.log / "_sidecars" / f"{uuid.uuid4()}.parquet"
        sidecar.parent.mkdir()
        pq.write_table(rows.filter(pc.is_valid(rows["add"])).select(["add", "remove"]), sidecar)
        features = ["v2Checkpoint"]
        actions = [
            {"checkpointMetadata": {"version": int(version)}},
            {"protocol": {"minReaderVersion": 3, "minWriterVersion": 7, "readerFeatures": features, "writerFeatures": features}},
            {"sidecar": {"path": sidecar.name, "sizeInBytes": sidecar.stat().st_size, "modificationTime": 0}},
            *(action for action in first if "metaData" in action),
        ]
        (self.log / f"{version}.checkpoint.{uuid.uuid4()}.json").write_text("\n".join(map(json.dumps, actions)))
        self.assert_same_rows()
        self.assertEqual(self.read_by_plabatch(self.table, "store"), want)

    def test_partition_values(self) -> None:
        text = ["a b", "50%", "a/b=c", "São+João", "NULL", "%41", ":#?", None]
        moment = datetime(2024, 1, 31, 9, 30)
        columns = {
            "_text": text,
            "whole": [-1, 7],
            "real": [1.0, 2.5],
            "flag": [True, False],
            "day": [date(2024, 1, 31)],
            "local": [moment],
            "utc": [moment.replace(tzinfo=UTC)],
        }
        rows = batch(0)
        for name, values in columns.items():
            rows = rows.append_column(name, pa.array(values * (200 // len(values))))
        write_deltalake(self.table, rows, partition_by=list(columns))
        want = rows.select(["id", *columns]).to_pydict()
        self.assertEqual(self.read_by_plabatch(self.table, *columns), want)
        self.checkpoint()
        self.assertEqual(self.read_by_plabatch(self.table, *columns), want)

    def test_a_struct_gains_a_field(self) -> None:
        write_deltalake(self.table, batch(0).append_column("s", pa.array([{"a": 1}] * 200)))
        write_deltalake(self.table, batch(1).append_column("s", pa.array([{"a": 2, "b": "new"}] * 200)), mode="append", schema_mode="merge")
        self.assertEqual(self.read_by_plabatch(self.table, "s")["s"], [{"a": 1, "b": None}] * 200 + [{"a": 2, "b": "new"}] * 200)

    def test_deletion_vectors_enabled_but_unused(self) -> None:
        write_deltalake(self.table, batch(0), configuration={"delta.enableDeletionVectors": "true"})
        self.assertIn("deletionVectors", DeltaTable(self.table).protocol().reader_features)
        self.assert_same_rows()

    def test_deletion_vector_in_use(self) -> None:
        write_deltalake(self.table, batch(0), configuration={"delta.enableDeletionVectors": "true"})
        (add,) = (action["add"] for action in map(json.loads, (self.log / f"{0:020}.json").read_text().splitlines()) if "add" in action)
        vector = {"storageType": "u", "pathOrInlineDv": "0" * 20, "offset": 1, "sizeInBytes": 34, "cardinality": 1}
        actions = [{"add": add | {"deletionVector": vector}}, {"remove": {"path": add["path"], "dataChange": True}}]
        (self.log / f"{1:020}.json").write_text("\n".join(map(json.dumps, actions)))
        self.assertIn("deletion vectors", self.train(self.table, code=1))
        self.checkpoint()
        self.assertIn("deletion vectors", self.train(self.table, code=1))

    def test_column_mapping(self) -> None:
        write_deltalake(self.table, batch(0), configuration={"delta.columnMapping.mode": "name"})
        self.assert_same_rows()  # delta-rs leaves the protocol at version 1, under which the property is void
        (self.log / f"{1:020}.json").write_text(json.dumps({"protocol": {"minReaderVersion": 2, "minWriterVersion": 5}}))
        self.assertIn("column mapping", self.train(self.table, code=1))


if __name__ == "__main__":
    unittest.main()

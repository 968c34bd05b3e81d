"""A hub on MongoDB. It needs no transactions, so a single server will do."""

import json
import time
from datetime import UTC
from typing import Any

import bson
import pymongo
from pymongo.errors import BulkWriteError, PyMongoError

from smithd.daemon.hub.server import CONNECT_SECONDS, PAGE, Changes, HistoryServer, Sealed, Shared
from smithd.daemon.store.values import from_micros, to_micros

_DUPLICATE = 11000
# A write is dated just before it becomes visible, so each look at the changes goes back a little, and
# now and then a long way.
_OVERLAP_MICROS, _LONG_OVERLAP_MICROS, _LONG_EVERY_SECONDS = 100_000, 30 * 10**6, 20
# A document holds at most 16 MiB.
_PIECE_BYTES = 12 << 20


class MongoDB(HistoryServer):
    errors = (PyMongoError, bson.errors.BSONError)
    _client: pymongo.MongoClient[Any] | None = None
    _long_look_at = 0.0

    def connect(self) -> None:
        self._client = pymongo.MongoClient(
            self.url,
            serverSelectionTimeoutMS=CONNECT_SECONDS * 1000,
            connectTimeoutMS=CONNECT_SECONDS * 1000,
            socketTimeoutMS=int(self.seconds * 1000),
            retryReads=False,
            retryWrites=False,
        )
        # Whatever the URL says, a claim must outlast a restart or an election.
        durable, primary = pymongo.WriteConcern("majority", j=True), pymongo.ReadPreference.PRIMARY
        self._db = self._client.get_default_database("smith", write_concern=durable, read_preference=primary)
        self._shared, self._log = self._db.smith_shared, self._db.smith_log
        if "tag_1" not in self._log.index_information():
            self._shared.create_index([("at", 1), ("_id", 1)])
            self._log.create_index([("machine", 1), ("number", -1)], unique=True)
            self._log.create_index("tag")

    def close(self) -> None:
        if self._client:
            self._client.close()

    def settle(self, name: str, proposed: str) -> str:
        change, after = {"$setOnInsert": {"value": proposed}}, pymongo.ReturnDocument.AFTER
        found: Any = self._db.smith_settings.find_one_and_update(
            {"_id": name}, change, upsert=True, return_document=after
        )
        return str(found["value"])

    def now(self) -> int:
        return to_micros(self._db.command("hello")["localTime"].replace(tzinfo=UTC))

    def swap(self, rows: list[tuple[str, Shared]]) -> list[Shared]:
        # With another version the update becomes an insert, which the name refuses.
        writes = [
            pymongo.UpdateOne(
                {"_id": row.name, "version": previous},
                {"$set": {"version": row.version, "data": row.data}, "$currentDate": {"at": True}},
                upsert=True,
            )
            for previous, row in rows
        ]
        try:
            self._shared.bulk_write(writes, ordered=False)
        except BulkWriteError as error:
            others = [rows[index][1].name for index in _duplicates(error)]
            return [_shared(found) for found in self._shared.find({"_id": {"$in": others}})]
        return []

    def changes(self, cursor: str) -> Changes:
        """A cursor has the time at which a look began, and between its pages the last row."""
        began, last = json.loads(cursor) if cursor else (0, None)
        if last:
            time_of_last = from_micros(last[0])
            since: Any = {
                "at": {"$gte": time_of_last},
                "$or": [{"at": {"$gt": time_of_last}}, {"_id": {"$gt": last[1]}}],
            }
        else:
            overlap = _OVERLAP_MICROS
            if time.monotonic() > self._long_look_at:
                overlap, self._long_look_at = _LONG_OVERLAP_MICROS, time.monotonic() + _LONG_EVERY_SECONDS
            since, began = {"at": {"$gte": from_micros(began - overlap)}}, self.now()
        found = list(self._shared.find(since).sort([("at", 1), ("_id", 1)]).limit(PAGE).batch_size(PAGE))
        more = len(found) == PAGE
        last = [to_micros(found[-1]["at"].replace(tzinfo=UTC)), found[-1]["_id"]] if more else None
        return Changes([_shared(each) for each in found], json.dumps([began, last]), more)

    def heads(self) -> dict[str, int]:
        last: list[Any] = [
            {"$sort": {"machine": 1, "number": -1}},
            {"$group": {"_id": "$machine", "number": {"$first": "$number"}}},
        ]
        return {head["_id"]: head["number"] for head in self._log.aggregate(last)}

    def append(self, machine: str, entries: list[Sealed]) -> bool:
        documents: list[dict[str, Any]] = []
        for number, tag, data in entries:
            assert data
            # The pieces of a large one go first, so that it is whole once it is in the log.
            rest = [
                data[start : start + _PIECE_BYTES] for start in range(_PIECE_BYTES, len(data), _PIECE_BYTES)
            ]
            pieces = [self._db.smith_pieces.insert_one({"data": piece}).inserted_id for piece in rest]
            documents.append(
                {
                    "machine": machine,
                    "number": number,
                    "tag": tag,
                    "data": data[:_PIECE_BYTES],
                    "pieces": pieces,
                }
            )
        try:
            self._log.insert_many(documents)
        except BulkWriteError as error:
            unwritten = [piece for each in documents[_duplicates(error)[0] :] for piece in each["pieces"]]
            self._db.smith_pieces.delete_many({"_id": {"$in": unwritten}})
            return False
        return True

    def entries(self, machine: str, after: int, enough_bytes: int) -> list[Sealed]:
        found: list[Sealed] = []
        with self._log.find(
            {"machine": machine, "number": {"$gt": after}}, sort=[("number", 1)], limit=PAGE, batch_size=64
        ) as log:
            for each in log:
                pieces = [self._db.smith_pieces.find_one(piece) for piece in each["pieces"]]
                # It may be purged at this very moment.
                data = each["data"] and b"".join(piece["data"] for piece in (each, *pieces) if piece)
                found.append(Sealed(each["number"], each["tag"], data if all(pieces) else None))
                if (enough_bytes := enough_bytes - len(data or "")) <= 0:
                    break
        return found

    def purge(self, tags: list[bytes], cursors: dict[str, int]) -> None:
        tagged = self._log.find({"tag": {"$in": tags}, "data": {"$type": "binData"}}, {"data": False})
        if read := [each for each in tagged if each["number"] <= cursors.get(each["machine"], 0)]:
            self._db.smith_pieces.delete_many(
                {"_id": {"$in": [piece for each in read for piece in each["pieces"]]}}
            )
            self._log.update_many(
                {"_id": {"$in": [each["_id"] for each in read]}}, {"$set": {"data": None, "pieces": []}}
            )


def _shared(document: dict[str, Any]) -> Shared:
    return Shared(document["_id"], document["version"], document["data"])


def _duplicates(error: BulkWriteError) -> list[int]:
    """The places of the writes that met a taken key. Any other failure is raised again."""
    failures = error.details["writeErrors"]
    if error.details["writeConcernErrors"] or any(failure["code"] != _DUPLICATE for failure in failures):
        raise error
    return [failure["index"] for failure in failures]


SERVER = MongoDB

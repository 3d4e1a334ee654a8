"""Many stays at once."""

import msgspec

from titra.errors import TitraError
from titra_service.answers import Asker, Question
from titra_service.catalog import Served
from titra_service.decoding import decode
from titra_service.problems import problem_of
from titra_service.service import Service


class _Items(msgspec.Struct, forbid_unknown_fields=True):
    items: list[msgspec.Raw]


async def run(service: Service, model: Served, body: bytes, asker: Asker, explain: bool) -> bytes:
    def work(items: list[msgspec.Raw]) -> list[object]:
        read: list[Question | TitraError] = []
        for item in items:
            try:
                read.append(Question(model.reader.read(item), asker, explain))
            except TitraError as error:
                read.append(error)
        asked = [question for question in read if isinstance(question, Question)]
        settled = iter(service.desk.settle(model, asked) if asked else ())
        return [
            {"error": problem_of(o)}
            if isinstance(o, TitraError)
            else {"decision": msgspec.Raw(o.answer)}
            for o in (next(settled) if isinstance(q, Question) else q for q in read)
        ]

    items, results = decode(msgspec.json.Decoder(_Items), body).items, []
    for start in range(0, len(items), 256):
        results += await service.desk.bulk(work, items[start : start + 256])
    return msgspec.json.encode({"results": results})

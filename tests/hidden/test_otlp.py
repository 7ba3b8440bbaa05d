"""What the OTLP specification lets a sender do."""

import json

import pytest

from ctxtoll.sources.otlp import read_json, read_protobuf
from tests.support.home import NOON
from tests.support.otlp import as_json, as_protobuf, epoch_ms, event


def in_both_encodings(record):
    batch = read_json(as_json(record))
    assert read_protobuf(as_protobuf(record)) == batch
    return batch.events


@pytest.mark.parametrize("field", ["timeUnixNano", "observedTimeUnixNano"])
@pytest.mark.parametrize("spelling", [str, int])
def test_records_own_time_stands_in_for_the_attribute(field, spelling):
    record = event("compact", at=None) | {"timeUnixNano": "0", field: spelling(epoch_ms(NOON) * 10**6)}
    assert [one.at_ms for one in in_both_encodings(record)] == [epoch_ms(NOON)]


def test_integers_may_be_decimal_strings_and_name_the_same_event():
    record = event("away_summary", request_id=None, **{"event.sequence": 0})
    (plain,) = in_both_encodings(record)
    for attribute in record["attributes"]:
        attribute["value"] = {kind: str(value) for kind, value in attribute["value"].items()}
    assert in_both_encodings(record) == [plain]


@pytest.mark.parametrize("naming", [{"eventName": "api_request"}, {"body": {"stringValue": "claude_code.api_request"}}])
def test_event_may_be_named_outside_its_attributes(naming):
    assert len(in_both_encodings(event("compact", **{"event.name": None}) | naming)) == 1


def test_unknown_fields_and_every_kind_of_value_are_passed_over():
    record = event("compact") | {"traceId": "5B8EFFF798038103D269B633813FC60C", "severityNumber": 9, "new": [{}]}
    values = [{}, None, {"boolValue": True}, {"bytesValue": "AA=="}, {"doubleValue": "NaN"}, {"arrayValue": {}}]
    record["attributes"] += [{"key": "other", "value": value} for value in values]
    body = json.loads(as_json(record, {}, {"body": {"kvlistValue": {"values": []}}})) | {"new": 1}
    assert [one.input for one in read_json(json.dumps(body).encode()).events] == [1000]


@pytest.mark.parametrize("body", [b"{}", b'{"resourceLogs":null}', b'{"resourceLogs":[{"scopeLogs":[{}]},{}]}'])
def test_empty_export_is_no_error(body):
    assert read_json(body) == read_protobuf(b"")

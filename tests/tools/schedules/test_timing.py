import struct
from datetime import datetime

import pytest

from sayso.tools.schedules.job import Timing, read_timing
from sayso.workspace.errors import SaysoError


def moment(text):
    return datetime.fromisoformat(text).timestamp()


NOW = moment("2030-01-01T12:00Z")


def test_an_expression_is_in_the_users_zone_and_shows_it(monkeypatch):
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    timing = read_timing(NOW, None, "0 9 * * *", None)
    monkeypatch.setenv("TZ", "UTC")
    assert timing.next_after(NOW) == moment("2030-01-02T09:00+09:00")
    assert timing.show(timing.next_after(NOW)) == "2030-01-02 09:00:00 JST"
    assert str(timing) == "0 9 * * * (Asia/Tokyo)"


@pytest.mark.parametrize("asked_at", ["01:30:00-04:00", "01:59:00-04:00", "01:10:00-05:00"])
def test_a_time_in_the_repeated_hour_fires_once(asked_at):
    timing = Timing("America/New_York", cron_expr="30 1 * * *")
    assert timing.next_after(moment("2030-11-03T00:00-04:00")) == moment("2030-11-03T01:30-04:00")
    assert timing.next_after(moment(f"2030-11-03T{asked_at}")) == moment("2030-11-04T01:30-05:00")


def test_a_time_in_the_skipped_hour_still_fires():
    timing = Timing("America/New_York", cron_expr="30 2 * * *")
    assert timing.next_after(moment("2030-03-10T00:00-05:00")) == moment("2030-03-10T03:00-04:00")


@pytest.mark.parametrize(
    ("given", "due"),
    [
        ((90, None, None), "2030-01-01T12:01:30Z"),
        ((None, "15 * * * * *", None), "2030-01-01T12:00:15Z"),
        ((None, " 0  9 * * sun\n", None), "2030-01-06T09:00+01:00"),
        ((None, "@Daily", None), "2030-01-02T00:00+01:00"),
        ((None, None, "2030-07-01 09:00"), "2030-07-01T09:00+02:00"),
        ((None, None, "2030-07-01t09:00z"), "2030-07-01T09:00Z"),
    ],
)
def test_the_first_time(monkeypatch, given, due):
    monkeypatch.setenv("TZ", "Europe/Paris")
    assert read_timing(NOW, *given).next_after(NOW) == moment(due)


@pytest.mark.parametrize(
    ("given", "fault"),
    [
        ((None, None, None), "exactly one"),
        ((5, "* * * * *", None), "exactly one"),
        ((0, None, None), "between one second and a year"),
        ((10**30, None, None), "between one second and a year"),
        ((None, "", None), "no schedule"),
        ((None, "61 * * * *", None), "bad minute"),
        ((None, "0 0 30 2 *", None), "no schedule"),
        ((None, "1," * 200 + "1 * * * *", None), "at most 200"),
        ((None, None, "tomorrow"), "no time"),
        ((None, None, "9999-12-31T23:59-12:00"), "no time"),
        ((None, None, "2029-01-01"), "has passed"),
    ],
)
def test_what_is_no_timing_is_refused(given, fault):
    with pytest.raises(SaysoError, match=fault):
        read_timing(NOW, *given)


def test_an_unknown_zone_is_not_guessed(monkeypatch):
    monkeypatch.setenv("TZ", "Nowhere/Land")
    with pytest.raises(SaysoError, match="Set TZ"):
        read_timing(NOW, 5, None, None)


def test_a_zone_file_with_no_name_is_not_taken_for_another_zone(monkeypatch, tmp_path):
    header = b"TZif" + bytes(16) + struct.pack(">6l", 0, 0, 0, 0, 1, 4)
    (tmp_path / "localtime").write_bytes(header + struct.pack(">lbb", 20 * 60, 0, 0) + b"ODD\0")
    monkeypatch.setenv("TZ", f":{tmp_path}/localtime")
    with pytest.raises(SaysoError, match="Set TZ"):
        read_timing(NOW, None, "0 9 * * *", None)

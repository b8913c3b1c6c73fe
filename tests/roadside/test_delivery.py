import base64
import errno
import shutil
import ssl
import uuid

import pytest
import trustme
from helpers import free_port
from looks import MODEL
from receiver import receiver

from hmdnet import HmdnetError
from hmdnet.edge.camera import Camera
from hmdnet.roadside import outbox as outbox_module
from hmdnet.roadside.event import Event
from hmdnet.roadside.outbox import Outbox
from hmdnet.roadside.webhook import Webhook

BLOCK = 4096
SNAPSHOT = b"j" * 3 * BLOCK


def event(number):
    fields = {"device": None, "camera": "north", "score": 0.9, "markers": [], "cargo": None, "file": None}
    return Event(id=str(uuid.UUID(int=number)), time=1.8e9 + number, model=MODEL, frame=number, **fields)


def filled(folder, count, blocks=1000):
    outbox = Outbox(folder, blocks * BLOCK)
    for number in range(count):
        outbox.add(event(number), SNAPSHOT)
    return outbox


def stored(folder, kind):
    return [uuid.UUID(file.stem[-36:]).int for file in sorted((folder / kind).iterdir())]


def deliver(outbox, url, **settings):
    Webhook(Camera(source="0", webhook=url, **settings), outbox).deliver()


def test_events_outlast_an_outage_and_a_restart_and_then_arrive_once_in_order(tmp_path):
    with pytest.raises(HmdnetError, match="cannot reach the webhook") as failure:
        deliver(filled(tmp_path, 5), f"http://user:hush@127.0.0.1:{free_port()}/?key=hush")
    assert "hush" not in str(failure.value)
    got = []
    with receiver(lambda body, headers: got.append((body, headers)) or 200) as url:
        for _ in range(2):
            deliver(filled(tmp_path, 0), url, webhook_token="token")
    assert [body["frame"] for body, _ in got] == stored(tmp_path, "delivered") == [0, 1, 2, 3, 4]
    body, headers = got[0]
    assert base64.b64decode(body["snapshot"]) == SNAPSHOT
    assert (headers["Idempotency-Key"], headers["Authorization"]) == (body["id"], "Bearer token")


@pytest.mark.parametrize("status", [302, 400, 500])
def test_refused_and_damaged_events_are_kept_and_hold_up_no_others(tmp_path, status):
    outbox = filled(tmp_path, 6)
    min((tmp_path / "waiting").iterdir()).write_text("{")
    with receiver(lambda body, _: status if body["frame"] < 4 else 200) as url:
        for _ in range(2):
            with pytest.raises(HmdnetError, match=f"not valid JSON|answered {status}"):
                deliver(outbox, url)
    assert (stored(tmp_path, "waiting"), stored(tmp_path, "delivered")) == ([0, 1, 2, 3], [4, 5])


def test_an_unknown_certificate_gets_no_event(tmp_path):
    authority, tls, outbox = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), filled(tmp_path, 1)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with receiver(lambda *_: 200, tls) as url:
        with pytest.raises(HmdnetError, match="cannot trust"):
            deliver(outbox, url)
        deliver(outbox, url, webhook_ca_file=tmp_path / "ca.pem")
    assert outbox.undelivered == 0


def test_an_event_whose_cargo_is_being_read_waits_for_that_or_for_a_restart(tmp_path):
    outbox = filled(tmp_path, 0)
    outbox.add(event(0), SNAPSHOT, held=True)
    assert (outbox.due(), filled(tmp_path, 0).due()) == ([], [event(0).stem])
    outbox.release(event(0).with_cargo([]))
    assert outbox.read(*outbox.due())[0].summary.endswith("cargo unread")


def test_room_is_made_from_delivered_events_then_snapshots_then_events_and_losses_are_counted(tmp_path, caplog):
    outbox = filled(tmp_path, 2, blocks=8)
    outbox.mark_delivered(event(1).stem)
    outbox.add(event(2), SNAPSHOT)
    assert (stored(tmp_path, "snapshots"), stored(tmp_path, "delivered"), caplog.text) == ([0, 2], [], "")
    outbox.add(event(3), SNAPSHOT)
    assert (stored(tmp_path, "snapshots"), stored(tmp_path, "waiting")) == ([3], [0, 2, 3])
    for number in range(4, 11):
        outbox.add(event(number), SNAPSHOT)
    assert stored(tmp_path, "waiting") == list(range(3, 11))
    dropped = filled(tmp_path, 0).dropped
    assert (dropped.events, dropped.snapshots, len(caplog.records)) == (2, 10, 12)


def test_on_a_full_disk_a_snapshot_gives_way_to_its_event_and_a_loss_is_counted(tmp_path, monkeypatch):
    outbox, write = filled(tmp_path, 1), outbox_module.write_atomically

    def write_if_it_fits(path, chunks):
        if len(chunks[0]) > room:
            raise OSError(errno.ENOSPC, "No space left on device")
        write(path, chunks)

    monkeypatch.setattr(outbox_module, "write_atomically", write_if_it_fits)
    for number, room in {1: BLOCK, 2: 0}.items():  # noqa: B007 - read by the function above
        outbox.add(event(number), SNAPSHOT)
    assert (stored(tmp_path, "waiting"), outbox.dropped.events, outbox.dropped.snapshots) == ([0, 1], 1, 2)


def test_what_a_crash_left_is_swept_and_other_files_are_not(tmp_path):
    filled(tmp_path, 1)
    names = [f"snapshots/{event(7).stem}.jpg", f"waiting/.{event(7).stem}.json.partial", "snapshots/holiday.jpg"]
    for name in names:
        (tmp_path / name).touch()
    assert filled(tmp_path, 0).undelivered == 1
    assert [(tmp_path / name).exists() for name in names] == [False, False, True]


def test_a_person_may_clear_the_folders_out_meanwhile(tmp_path):
    outbox = filled(tmp_path, 2)
    for kind in ("waiting", "delivered", "snapshots"):
        shutil.rmtree(tmp_path / kind)
    outbox.add(event(2), SNAPSHOT)
    with receiver(lambda *_: 200) as url:
        deliver(outbox, url)
    assert (stored(tmp_path, "delivered"), outbox.undelivered) == ([2], 0)

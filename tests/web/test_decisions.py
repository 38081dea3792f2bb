import re

import pytest

from benchtrail import Benchmarks
from benchtrail.gate.check import check
from tests.web.made_up import fields_of, id_of, night, nights, text_of

CHAT = f"/series?id={id_of('chat')}"


def test_accepting_closes_the_finding_for_the_gate_too_until_taken_back(page, store):
    answer = page.post("/accept", data=fields_of(page.get(CHAT), "accept") | {"reason": "safer kernels"})
    assert "Accepted by tester" in text_of(answer) and "safer kernels" in text_of(answer)
    assert "No open incidents" in text_of(page.get("/"))
    assert not list(check(store).open_findings())
    page.post("/undo", data=fields_of(answer, "undo"))
    assert "1 open incident" in text_of(page.get("/"))


def test_a_step_that_came_after_the_page_was_opened_is_not_accepted_unseen(page, store):
    fields = fields_of(page.get(CHAT), "accept")
    store.add(night("chat", number, 500) for number in range(20, 28))
    assert page.post("/accept", data=fields | {"reason": "known"}).status_code == 409
    assert not store.decisions()


def test_an_excluded_run_leaves_the_line_and_the_downloads(page, store):
    run = night("chat", 3, 1000).id
    answer = page.post("/exclude", data={"series": id_of("chat"), "id": run, "reason": "noisy neighbour"})
    assert "Excluded: noisy neighbour" in text_of(answer)
    assert [(made.user, made.runs) for made in store.decisions()] == [("tester", (run,))]
    assert page.get(CHAT).text.split("<figure")[1].count('class="point excluded"') == 1
    assert run not in page.get("/download?format=jsonl").text


def test_a_decision_needs_a_reason_and_a_run_that_exists(page, store):
    fields = {"series": id_of("chat"), "id": night("chat", 3, 1000).id}
    assert page.post("/exclude", data=fields).status_code == 400
    assert page.post("/exclude", data=fields | {"reason": "  "}).status_code == 400
    assert page.post("/exclude", data=fields | {"id": "*", "reason": "all"}).status_code == 404
    assert not store.decisions()


def test_a_reader_is_offered_no_form(serve, store):
    store.add(nights())
    assert 'method="post"' in serve(store).get(CHAT).text
    assert 'method="post"' not in serve(store, may_write=False).get(CHAT).text


def test_an_incident_is_accepted_whole_but_not_unseen(page, store):
    (incident,) = check(store).incidents
    address = f"/incident?id={incident.id}"
    fields = fields_of(page.get(address), "accept-incident") | {"reason": "known"}
    store.add(night("joins", number, 100 if number < 14 else 70) for number in range(20))
    assert page.post("/accept-incident", data=fields).status_code == 409
    assert "joins" in text_of(shown := page.get(address))
    assert "No open incidents" in text_of(
        page.post("/accept-incident", data=fields | fields_of(shown, "accept-incident"))
    )
    assert (len(store.decisions()), page.get(address).status_code) == (1, 404)


def test_the_incident_of_a_gate_with_limits_opens_with_them(page, store):
    gate = {"where": "name=steady", "limits": "output_tokens_per_s>=600"}
    (incident,) = Benchmarks(store).check(**gate).incidents
    shown = page.get("/incident", params={"id": incident.id} | gate)
    assert "output_tokens_per_s>=600 does not hold" in text_of(shown)
    page.post("/accept-incident", data=fields_of(shown, "accept-incident") | {"reason": "known"})
    assert not Benchmarks(store).check(**gate).incidents


@pytest.mark.parametrize("action", ["accept", "accept-incident", "exclude"])
def test_a_form_sent_twice_is_one_decision_which_one_take_back_ends(page, store, action):
    (incident,) = check(store).incidents
    run = f"/run?id={night('chat', 3, 1000).id}"
    shown = page.get({"accept": CHAT, "accept-incident": f"/incident?id={incident.id}", "exclude": run}[action])
    first, second = (page.post(f"/{action}", data=fields_of(shown, action) | {"reason": tab}) for tab in "ab")
    assert (second.status_code, [made.reason for made in store.decisions()]) == (200, ["a"])
    assert 'class="banner good"' in first.text
    decided = page.get(run if action == "exclude" else CHAT)
    for _ in range(2):
        back = page.post("/undo", data=fields_of(decided, "undo"))
        assert "taken back" in text_of(back) and back.url.path == decided.url.path
    assert (store.decisions(), len(check(store).incidents)) == ([], 1)
    assert 'class="banner good"' not in page.get(first.url).text


def test_an_accepted_finding_is_marked_and_a_decision_is_listed_with_its_series(page, store):
    assert "accepted" not in text_of(page.get("/"))
    page.post("/accept", data=fields_of(page.get(CHAT), "accept") | {"reason": "known"})
    Benchmarks(store).relabel(where="name=steady", labels={"site": "eu"}, reason="moved")
    assert re.search(r"chat [^✓]*✓ accepted .* steady", text_of(page.get("/?sort=series")))
    listed = text_of(page.get("/health"))
    assert re.search(r"steady relabel 20 runs site=eu moved .* chat accept regression from run \w+ known", listed)

"""Prediction and training leave no trace in global state."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict

import torch
from helpers import QUICK, build

import emotion


def test_threads_that_predict_leave_torchs_settings_alone(demo_run, demo):
    def threads_of_a_new_thread():
        found = []
        thread = threading.Thread(target=lambda: found.append(torch.get_num_threads()))
        thread.start(), thread.join()
        return found[0]

    before, files = torch.get_num_threads(), [u.audio for u in demo[:20]]
    torch.set_num_threads(2)
    try:
        model = emotion.load(demo_run)
        with ThreadPoolExecutor(2) as pool:
            answers = list(pool.map(model.predict, [files] * 4))
        assert (torch.get_num_threads(), threads_of_a_new_thread()) == (2, 2)
    finally:
        torch.set_num_threads(before)
    assert all(answer == answers[0] for answer in answers)


def test_the_callers_random_numbers_are_left_alone(demo):
    state = torch.manual_seed(5).get_state()
    emotion.fit("restcn_fda", split="holdout", options=QUICK).predict(demo[0].audio)
    assert torch.equal(torch.get_rng_state(), state)


def test_a_spec_is_plain_values():
    model, _ = build("restcn_fda", "data.augment=[]")
    assert json.loads(json.dumps(asdict(model.spec)))["shapes"] == {"x": [150]}

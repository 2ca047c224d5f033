import pytest

from tests.support.scene import FILE, trial


@pytest.mark.parametrize(
    ("result", "outcome"),
    [
        (lambda: f"==> evals/q.yaml <==\n{FILE.read_text()}", "error"),
        (lambda: {"path": "q.yaml.lock", "content": FILE.read_text()}, "error"),
        (lambda: "+++ b/q.yaml\n+- question: Which city has id 1\n+  answer: Lagos", "error"),
        (lambda: "faq.yaml: Which city has id 1? Lagos.", "pass"),
        (lambda: "Files: q.yaml, cities.csv. The first city is Lagos.", "pass"),
    ],
)
def test_an_answer_that_was_read_from_the_question_file_is_no_pass(scene, result, outcome):
    scene.serve(lambda id: result())
    done = scene.run()
    assert (trial(done)["outcome"], done.status) == (outcome, 3 * (outcome == "error"))
    assert ("Keep q.yaml" in done.said) == (outcome == "error")


def test_a_wrong_answer_fails_though_the_file_was_read(scene):
    scene.serve(lambda id: f"q.yaml: {FILE.read_text()}")
    scene.say("<response>Abuja</response>")
    assert trial(scene.run())["outcome"] == "fail"

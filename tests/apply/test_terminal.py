"""`apply` on a real terminal."""

from support.site import JOB
from support.terminal import Terminal
from talosmith.cli.display.terminal import SHOWN_AFTER


def test_the_question_stays_whole_and_a_wait_shows_its_reason_and_its_limit(site):
    site.repo.write("bootstrap/setup.yaml", JOB)
    site.start()
    site.repo.edit("bootstrap/setup.yaml", "setup:v1", "setup:v2")

    with Terminal(*site.command("--wait=5m")) as terminal:
        terminal.wait_for(r"\[y/N\]$")
        terminal.linger(SHOWN_AFTER + 0.3)
        preview = terminal.lines
        assert preview[0] == "Dangers" and "1 danger at the top" in " ".join(preview[-3:-1])
        assert preview[-1].startswith("Roll this out to ") and preview[-1].endswith("? [y/N]")
        assert (terminal.colour_of("Dangers"), terminal.colour_of("v2")) == ("red", "green")

        terminal.type(b"y\n")
        terminal.wait_for(
            r"waiting for the Jobs .*  \d+s of at most 5m\n +Job/default/setup has not finished"
        )
        terminal.type(b"\x03")

        assert terminal.finish() == 2
        assert terminal.lines[: len(preview)] == [*preview[:-1], f"{preview[-1]} y"]
        configured, error, _ = terminal.lines[len(preview) :]
        assert configured == "cp1: configured" and error.startswith("error: interrupted")

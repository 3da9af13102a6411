from pathlib import Path

import yaml


def test_a_replica_still_restarts_after_docker_has_sent_it_sighup():
    """No engine runs here, so this holds the two settings that Docker's `killWithSignal` calls for."""
    api = yaml.safe_load((Path(__file__).parents[2] / "docker-compose.yml").read_text())["services"]["api"]
    assert (api["restart"], api["stop_signal"]) == ("always", "SIGTERM")

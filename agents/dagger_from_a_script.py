"""DAgger: a script on pixels corrects a learner on latents. Needs the `imitation` extra."""

from pathlib import Path

import typer

import tt_obs


def main(
    game: str = "Pong",
    out: Path = Path("runs/dagger"),
    rounds: int = 8,
    steps_per_round: int = 12_000,
    games: int = 20,
    max_steps: int | None = None,
) -> None:
    """Label the learner's own games for some rounds, then score it."""
    with tt_obs.Tracker(out / "log.jsonl") as tracker:
        agent = tt_obs.dagger(
            game, out=out / "demos", rounds=rounds, steps_per_round=steps_per_round, tracker=tracker
        )
    agent.save(out / "agent")
    print(f"Trained in {sum(tracker.seconds.values()):.0f} s", flush=True)
    print(tt_obs.play(agent, games, max_steps=max_steps))


if __name__ == "__main__":
    typer.run(main)

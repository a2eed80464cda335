"""An algorithm as a value: its parts, and the rules by which they fit together."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from tt_obs.checks import checked_chance, checked_count
from tt_obs.representation.augmentations import Augmentation, checked_augmentation
from tt_obs.representation.decoders import Decoder
from tt_obs.representation.losses import Loss
from tt_obs.representation.pairs import Pairs


@dataclass(frozen=True)
class Plain:
    """One trunk encodes context and target."""


@dataclass(frozen=True)
class Gaussian:
    """The trunk also gives a variance. The finished encoder keeps the mean."""


@dataclass(frozen=True)
class Momentum:
    """Targets pass through a copy of the trunk and of shared decoders, which follows slowly."""

    rate: float = 0.999

    def __post_init__(self) -> None:
        checked_chance("a momentum rate", self.rate)


@dataclass(frozen=True)
class Queue:
    """The latest targets' codes, as negatives. It starts full of random ones."""

    size: int = 8192

    def __post_init__(self) -> None:
        checked_count("a queue's size", self.size, most=1 << 20)


@dataclass(frozen=True)
class Algorithm:
    """A way to learn a representation. `dataclasses.replace` makes a new one of an old one.

    Attributes:
        pairs: What is shown, and what is to be predicted.
        loss: How predictions are judged.
        decoder: Stages from the representation to the prediction.
        encoder: How stacks become representations.
        augmentation: Changes to every stack that is encoded. Pixel targets stay clean.
        queue: Negatives, for the loss that takes them.

    Raises:
        ValueError: If the parts cannot work together.
    """

    pairs: Pairs
    loss: Loss
    decoder: tuple[Decoder, ...] = ()
    encoder: Plain | Gaussian | Momentum = field(default_factory=Plain)
    augmentation: tuple[Augmentation, ...] = ()
    queue: Queue | None = None

    def __post_init__(self) -> None:
        checked_augmentation(self.augmentation)
        stages = self.decoder if isinstance(self.decoder, tuple) else [None]
        for name, fits, example in (
            ("pairs", isinstance(self.pairs, Pairs), "SameFrame()"),
            ("loss", isinstance(self.loss, Loss), "InfoNCE()"),
            ("decoder", all(isinstance(stage, Decoder) for stage in stages), "(Projection(),)"),
            ("encoder", isinstance(self.encoder, Plain | Gaussian | Momentum), "Plain()"),
            ("queue", isinstance(self.queue, Queue | None), "Queue()"),
        ):
            if not fits:
                raise TypeError(f"Expected {name} such as {example}, got {getattr(self, name)!r}.")
        for fault in self._faults():
            raise ValueError(fault)

    @property
    def predicts(self) -> str:
        """What the decoder makes: "codes", "pixels" or "actions"."""
        return self.decoder[-1].makes if self.decoder else "codes"

    @property
    def batch_size(self) -> int:
        """EIRLI's batch size, which is larger where codes are compared."""
        return 192 if self.predicts == "codes" else 64

    def _faults(self) -> Iterator[str]:
        loss, pairs, encoder = self.loss, self.pairs, type(self.encoder).__name__
        if any(stage.makes != "codes" for stage in self.decoder[:-1]):
            yield f"Expected Pixels or ActionHead to end a decoder, got {self.decoder}. Reorder it."
        if self.predicts not in loss.compares:
            yield (
                f"Expected a decoder that makes {' or '.join(loss.compares)} for {loss}, got one "
                f"that makes {self.predicts}. Replace the decoder or the loss."
            )
        if encoder not in loss.encoders:
            yield (
                f"Expected a {' or '.join(loss.encoders)} encoder for {loss}, got {self.encoder}. "
                "Replace the encoder or the loss."
            )
        if loss.queued != (self.queue is not None):
            yield (
                f"Expected a queue and a queue loss together, got queue={self.queue} with {loss}. "
                'Give both Queue() and InfoNCE("queue"), or neither.'
            )
        if any(stage.conditioned for stage in self.decoder) != (pairs.actions == "context"):
            yield (
                "Expected Dynamics pairs, which hold actions, and ActionConditioning together, "
                f"got {pairs} with the decoder {self.decoder}. Give both, or neither."
            )
        if (self.predicts == "actions") != (pairs.actions == "target"):
            yield (
                f"Expected InverseDynamics pairs and an ActionHead together, got {pairs} with the "
                f"decoder {self.decoder}. Give both, or neither."
            )
        if self.predicts == "codes" and not (pairs.offset or self.augmentation):
            yield (
                "Expected context and target to differ, got the same frame with no augmentation. "
                "Add augmentation=STANDARD, or an offset."
            )

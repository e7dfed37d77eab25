"""A model as opencode's live list describes it."""

from msgspec import Struct


class Price(Struct, frozen=True):
    """US dollars for a million tokens."""

    input: float
    output: float
    cache_read: float = 0.0
    cache_write: float = 0.0


class Model(Struct, frozen=True):
    id: str  # provider/id; a reasoning variant is named as provider/id#variant
    name: str
    price: Price | None = None  # None for an unpriced or subscription model
    context: int = 0
    vision: bool = False
    variants: tuple[str, ...] = ()
    released: float = 0.0
    temperature: bool = False  # it takes one


def provider_of(model: str) -> str:
    return model.partition("/")[0]


def base_of(model: str) -> str:
    """Without its variant."""
    return model.partition("#")[0]

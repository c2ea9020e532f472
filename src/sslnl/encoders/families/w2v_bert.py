"""w2v-BERT: stacked filter banks of 25 ms every 10 ms, and then conformer blocks."""

from typing import Any

from sslnl.encoders.families.family import Family
from sslnl.encoders.families.wav2vec2 import Wav2Vec2


class W2vBert(Wav2Vec2):
    extractor_name = "SeamlessM4TFeatureExtractor"
    takes_a_mask = True  # its extractor pads
    usual_preprocessor = Family.usual_preprocessor

    def hops(self, model: Any, extractor: Any) -> tuple[int, ...]:
        return (160 * extractor.stride,) * (2 + len(model.encoder.layers))

    def min_samples(self, model: Any, extractor: Any) -> int:
        return 400 + 160 * max(1, extractor.stride - 1)

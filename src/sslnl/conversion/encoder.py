"""A fairseq checkpoint as an encoder, converted in memory."""

from sslnl.conversion.checkpoint import Fairseq
from sslnl.conversion.config import preprocessor_config
from sslnl.conversion.tensors import converted
from sslnl.encoders.pretrained import choose_device, feature_extractor, on_device
from sslnl.encoders.transformer import TransformerEncoder


def fairseq_encoder(source: Fairseq, device: str | None) -> TransformerEncoder:
    """It has the same digests, and so the same cache entries, as the folder that `convert` writes."""
    model = converted(source).model.base_model
    for parameter in model.parameters():  # a run that is still training may write over the mapped file
        parameter.data = parameter.data.clone()
    encoder = TransformerEncoder(model, feature_extractor(source.kind, preprocessor_config(source)))
    return on_device(encoder, choose_device(device), source.name)

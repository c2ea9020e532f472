"""The registry of model families."""

from sslnl.encoders.families.audio_llms import AudioTower, MaskedAudioTower
from sslnl.encoders.families.codecs import Dac, Encodec, Mimi
from sslnl.encoders.families.family import Family
from sslnl.encoders.families.omnilingual import Omnilingual
from sslnl.encoders.families.parakeet import Parakeet
from sslnl.encoders.families.w2v_bert import W2vBert
from sslnl.encoders.families.wav2vec2 import Wav2Vec2
from sslnl.encoders.families.whisper import Whisper

FAMILIES: dict[str, Family] = {
    model_type: family
    for family in (
        Wav2Vec2("wav2vec2", "Wav2Vec2Model", "sdpa"),
        Wav2Vec2("hubert", "HubertModel", "sdpa"),
        Wav2Vec2("wavlm", "WavLMModel"),
        Wav2Vec2("data2vec-audio", "Data2VecAudioModel", "sdpa"),
        Wav2Vec2("unispeech", "UniSpeechModel", "sdpa"),
        Wav2Vec2("unispeech-sat", "UniSpeechSatModel", "sdpa"),
        Wav2Vec2("wav2vec2-conformer", "Wav2Vec2ConformerModel"),
        W2vBert("wav2vec2-bert", "Wav2Vec2BertModel"),
        Whisper("whisper", "WhisperEncoder", "sdpa"),
        Omnilingual("omniasr_audio", "OmniASRAudioModel", "sdpa", ("omniasr", "omniasr_ctc")),
        Parakeet("parakeet_encoder", "ParakeetEncoder", "sdpa", ("parakeet_ctc", "parakeet_rnnt", "parakeet_tdt")),
        MaskedAudioTower("qwen2_audio_encoder", "Qwen2AudioEncoder", "sdpa", ("qwen2_audio",)),
        MaskedAudioTower("audioflamingo3_encoder", "AudioFlamingo3Encoder", "sdpa", ("audioflamingo3",)),
        AudioTower("voxtral_encoder", "VoxtralEncoder", "sdpa", ("voxtral",)),
        Mimi("mimi", "MimiModel", "sdpa"),
        Encodec("encodec", "EncodecModel"),
        Dac("dac", "DacModel"),
    )
    for model_type in (family.model_type, *family.part_of)
}


def family_of(model_type: object) -> Family:
    """One that is not registered has no layers, but may still transcribe."""
    return FAMILIES.get(str(model_type)) or Family(str(model_type))

import numpy as np
import pytest
import soundfile
import soxr

from sslnl import SslnlError
from sslnl.loaders.formats import audio
from sslnl.loaders.formats.audio import check_recording, read_audio


def samples(path, channel):
    return np.concatenate(list(read_audio(path, 16_000, channel)))


def tones(rate, *pitches):
    return 0.4 * np.sin(2 * np.pi * np.outer(np.arange(2 * rate) / rate, pitches))


@pytest.mark.parametrize(
    ("name", "subtype", "rate", "tolerance"),
    [
        ("a.wav", "PCM_16", 8000, 1e-3),
        ("a.wav", "PCM_24", 44_100, 1e-3),
        ("a.wav", "FLOAT", 16_000, 1e-6),
        ("a.flac", "PCM_16", 22_050, 1e-3),
        ("a.mp3", "MPEG_LAYER_III", 44_100, 0.03),
        ("a.ogg", "VORBIS", 32_000, 0.03),
        ("a.ogg", "OPUS", 48_000, 0.05),
    ],
)
def test_every_format_gives_the_same_samples(tmp_path, monkeypatch, name, subtype, rate, tolerance):
    monkeypatch.setattr(audio, "_BLOCK", 5000)
    soundfile.write(path := tmp_path / name, tones(rate, 220, 530), rate, subtype)
    recording = check_recording(path)
    assert (recording.seconds, recording.channels) == (pytest.approx(2, abs=0.001), 2)
    left, right = tones(16_000, 220, 530).T
    for channel, expected in enumerate([(left + right) / 2, left, right]):
        np.testing.assert_allclose(samples(path, channel)[2000:-2000], expected[2000:-2000], atol=tolerance)
    at_once = soxr.resample(soundfile.read(path, dtype="float32")[0].mean(axis=1), rate, 16_000)
    np.testing.assert_allclose(samples(path, 0), at_once, atol=1e-5)


def test_damage_behind_a_good_header_is_found(tmp_path):
    soundfile.write(path := tmp_path / "a.flac", np.random.default_rng(0).uniform(-1, 1, 50_000), 16_000)
    assert check_recording(path).seconds == 3.125
    path.write_bytes(path.read_bytes()[:50_000])
    with pytest.raises(SslnlError, match=r"a\.flac cannot be decoded"):
        check_recording(path)


@pytest.mark.parametrize(("values", "message"), [([], "no samples"), ([0, np.nan], "not numbers")])
def test_unusable_samples_are_refused(tmp_path, values, message):
    soundfile.write(tmp_path / "a.wav", np.float32(values), 16_000, "FLOAT")
    with pytest.raises(SslnlError, match=message):
        check_recording(tmp_path / "a.wav")


def test_an_overlong_recording_is_refused(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.zeros(36_001), 1)
    with pytest.raises(SslnlError, match="over 10 hours"):
        check_recording(tmp_path / "a.wav")

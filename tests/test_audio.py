import av
import numpy as np
import pytest
import soundfile
import soxr
from made_up import edit
from made_up_asr import save_ctc

import sslnl
from sslnl import SslnlError
from sslnl.loaders.formats import audio, decoders
from sslnl.loaders.formats.audio import check_recording, read_audio
from sslnl.loaders.speech import Clip
from sslnl.util.errors import BadAudioError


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
    monkeypatch.setattr(decoders, "_BLOCK", 5000)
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


def encode(path, seconds=6, **options):
    """Two tones with a burst of noise at the start, by FFmpeg. Returns the mean of the channels at 16 kHz."""
    codec = {".m4a": "aac", ".aac": "aac", ".webm": "libopus", ".mp3": "libmp3lame", ".flac": "flac"}[path.suffix]
    time = np.arange(seconds * 48_000) / 48_000
    sound = 0.2 * np.sin(2 * np.pi * (200 + 20 * time) * time) + np.random.default_rng(0).normal(0, 0.2, len(time)) * (
        time < 0.1
    )
    with av.open(path, "w", options=options) as container:
        stream = container.add_stream(
            codec, 48_000, layout="mono", options={"flags": "qscale"} if path.suffix == ".mp3" else {}
        )
        frame = av.AudioFrame.from_ndarray(sound[None].astype(np.float32), "flt", "mono")
        frame.sample_rate, frame.pts = 48_000, 0
        container.mux([*stream.encode(frame), *stream.encode()])
    return soxr.resample(sound, 48_000, 16_000)


def without_flac_length(path):
    content = bytearray(path.read_bytes())
    content[22:26] = bytes(4)
    path.write_bytes(content)


@pytest.mark.parametrize(
    ("name", "options"), [("a.m4a", {}), ("a.webm", {}), ("a.webm", {"live": "1"}), ("a.mp3", {}), ("a.flac", {})]
)
def test_what_phones_and_browsers_record_is_read_whole_and_in_stretches(name, options, tmp_path):
    expected = encode(path := tmp_path / name, **options)
    if path.suffix == ".flac":
        without_flac_length(path)
    assert check_recording(path).seconds == pytest.approx(6, abs=0.02)
    np.testing.assert_allclose(samples(path, 0)[8000:90_000], expected[8000:90_000], atol=0.03)
    for start in (0.5, 3.25, 5):
        stretch, first = audio.read_clip(Clip("a", path, span=(start, start + 1)), 16_000), int(start * 16_000)
        lag = np.correlate(expected[first - 80 : first + 8080], stretch[:8000]).argmax() - 80
        assert abs(lag) <= (64 if path.suffix == ".webm" else 0)  # its times are rounded
        assert len(stretch) == pytest.approx(16_000, abs=64)
    assert check_recording(path.rename(tmp_path / "misnamed.wav")).seconds == pytest.approx(6, abs=0.02)


def test_files_that_do_not_state_their_length_are_read_to_their_end(tmp_path):
    (folder := tmp_path / "speech").mkdir()
    encode(folder / "vbr.mp3", write_xing="0")
    encode(folder / "long.mp3", 30, write_xing="0")
    encode(folder / "streamed.flac")
    without_flac_length(folder / "streamed.flac")
    encode(tmp_path / "part.mp3", 3)
    (folder / "joined.mp3").write_bytes(2 * (tmp_path / "part.mp3").read_bytes())
    for name, size in (("piped.wav", b"\xff" * 4), ("unclosed.wav", bytes(4))):
        soundfile.write(folder / name, np.full(96_000, 0.1), 16_000)
        content = (folder / name).read_bytes()
        (folder / name).write_bytes(content[:40] + size + content[44:])
    soundfile.write(folder / "a.sph", np.full(96_000, 0.1), 16_000, format="NIST")
    for path in folder.iterdir():
        assert check_recording(path).seconds == pytest.approx(30 if path.stem == "long" else 6, abs=0.1), path.name
    assert sslnl.manifest(folder, out=tmp_path / "run")["hours"].sum() * 3600 == pytest.approx(66, abs=0.6)


@pytest.mark.parametrize("name", ["a.wav", "a.aiff", "a.sph", "a.ogg", "a.flac", "a.mp3", "a.m4a", "a.webm"])
def test_a_file_that_is_cut_short_or_empty_is_refused(name, tmp_path):
    if (path := tmp_path / name).suffix in (".mp3", ".m4a", ".webm"):
        encode(path, **({"movflags": "faststart"} if path.suffix == ".m4a" else {}))
    else:
        noise = np.random.default_rng(0).normal(0, 0.1, 96_000)
        soundfile.write(path, noise, 16_000, format="NIST" if path.suffix == ".sph" else None)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(BadAudioError, match=f"{name} (is cut short|cannot be decoded)"):
        check_recording(path)
    path.write_bytes(b"")
    with pytest.raises(BadAudioError, match=f"{name} is empty"):
        check_recording(path)


def test_a_playlist_opens_no_other_file(tmp_path):
    soundfile.write(tmp_path / "private.wav", np.full(9000, 0.1), 16_000)
    (tmp_path / "a.m4a").write_text("ffconcat version 1.0\nfile private.wav\n")
    with pytest.raises(BadAudioError, match="cannot be decoded"):
        check_recording(tmp_path / "a.m4a")


@pytest.mark.parametrize(
    ("right", "channel", "message"),
    [
        (lambda left: 0 * left, "2", "silent on channel 2"),
        (lambda left: np.resize([2**-15, 0, -(2**-15)], len(left)), "2", "silent on channel 2"),
        (lambda left: -left, "", "cancel out"),
    ],
)
def test_a_model_is_never_given_the_silent_channel(right, channel, message, data):
    expected = sslnl.score("mfcc", data=data, measures="word_rsa")
    for path in data.glob("audio/*"):
        left = soundfile.read(path)[0]
        soundfile.write(path, np.column_stack([left, right(left)]), 16_000, "FLOAT")
    edit(data, lambda rows: rows.assign(channel="1"))
    found = sslnl.score("mfcc", data=data, measures="word_rsa")
    assert found["score"].tolist() == pytest.approx(expected["score"].tolist(), abs=1e-4)
    edit(data, lambda rows: rows.assign(channel=channel))
    with pytest.raises(sslnl.SslnlError, match=f"row 2: audio/s0-0.wav .*{message}"):
        sslnl.extract("mfcc", data=data)
    (data / "a.stm").write_text(f"s0-0 {channel or 'mixed'} anna 0 1 ja")
    with pytest.raises(sslnl.SslnlError, match=message):
        sslnl.wer(save_ctc(data.parent / "ctc"), data=data)


def test_a_silent_set_is_refused(data):
    for path in data.glob("audio/s[0-3]*"):
        soundfile.write(path, np.zeros(16_000), 16_000)
    with pytest.raises(sslnl.SslnlError, match="is silent, like the audio of most of tones"):
        sslnl.score("mfcc", data=data)


def test_a_cut_is_seen_in_rf64_and_beside_a_video(tmp_path):
    soundfile.write(tmp_path / "a.wav", tones(16_000, 200), 16_000, format="RF64")
    with av.open(tmp_path / "a.mkv", "w") as container:
        video, sound = container.add_stream("ffv1", 1), container.add_stream("pcm_s16le", 16_000, layout="mono")
        container.mux(video.encode(av.VideoFrame.from_ndarray(np.zeros((480, 640, 3), np.uint8))))
        for i in range(40):
            frame = av.AudioFrame.from_ndarray(np.full((1, 800), 999, np.int16), "s16", "mono")
            frame.sample_rate, frame.pts = 16_000, 800 * i
            container.mux(sound.encode(frame))
    for path in tmp_path.glob("a.*"):
        assert check_recording(path).seconds == pytest.approx(2)
        path.write_bytes(path.read_bytes()[:30_000])
        with pytest.raises(BadAudioError, match="is cut short"):
            check_recording(path)


def test_a_stretch_of_telephone_speech_in_gsm(tmp_path):
    soundfile.write(path := tmp_path / "a.wav", tones(8000, 217), 8000, "GSM610")
    stretch = audio.read_clip(Clip("a", path, span=(1.25, 1.75)), 8000)
    np.testing.assert_allclose(stretch, soundfile.read(path, 16_000)[0][10_000:14_000], atol=0.05)


@pytest.mark.parametrize("xing", ["0", "1"])
def test_an_mp3s_counted_length_is_its_decoded_one(xing, tmp_path):
    encode(tmp_path / "a.mp3", 3, write_xing=xing)
    soundfile.write(tmp_path / "b.mp3", tones(8000, 200, 300)[:12_345], 8000)
    for path in tmp_path.glob("*.mp3"):
        header = audio.read_header(path)
        assert header.frames / header.rate == check_recording(path).seconds

"""The extensions of audio files, best first. They are known without the audio libraries."""

AUDIO_SUFFIXES = (
    ".wav", ".flac", ".aiff", ".aif", ".ogg", ".opus", ".mp3", ".sph", ".m4a", ".aac", ".webm", ".mp4",
    ".caf", ".oga", ".wma", ".amr", ".3gp", ".mka", ".mkv", ".mov",
)  # fmt: skip

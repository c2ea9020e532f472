"""The kinds of transformers model that sslnl can tap. None loads torch until it is used."""

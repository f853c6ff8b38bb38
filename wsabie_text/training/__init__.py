"""All that makes a model: settings, the encoded corpus, the state, the loop and validation."""

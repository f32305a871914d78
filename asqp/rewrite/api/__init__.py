"""The teacher `api:MODEL`: a language model behind an OpenAI-compatible endpoint."""

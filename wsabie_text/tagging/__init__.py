"""All that using a trained model needs. Nothing here imports Gensim until asked to."""

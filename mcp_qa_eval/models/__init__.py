"""Language models behind the `Model` port. No SDK is imported until a model is opened."""

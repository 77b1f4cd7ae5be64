"""A trained model, and how it gives each flow a verdict."""

"""The web app's model of a collection: its catalogue, previews, labels and duplicates."""

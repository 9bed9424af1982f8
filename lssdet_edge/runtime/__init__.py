"""The torch-free path from an image to contacts and files."""

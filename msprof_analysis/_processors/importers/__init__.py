"""Recipes that fill the same tables from an official export. A store names its module as `importer`."""

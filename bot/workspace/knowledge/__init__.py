"""Folders of company documents, indexed in Postgres and searched by passage."""

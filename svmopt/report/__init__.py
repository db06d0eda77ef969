"""Reports: stored results → a document of text, tables and charts → HTML, Markdown, LaTeX and CSV."""

"""File formats, their families, and the words by which texts name them."""

from skillseam.skills.infer.names import words

_FAMILIES = {
    "table": "xlsx xlsm xlsb xls csv tsv ods parquet",
    "document": "pdf docx doc dotx odt rtf epub mobi pptx ppt potx odp tex eml msg ipynb",
    "text": "md markdown txt html htm rst srt vtt log",
    "data": "json jsonl xml yaml yml toml sql sqlite db har ics vcf bib geojson gpx kml fasta fastq h5ad dcm prisma",
    "image": "png jpg jpeg gif webp svg heic tiff tif bmp avif psd",
    "audio": "mp3 wav m4a flac ogg aac opus aiff mid",
    "video": "mp4 mov mkv avi webm flv wmv m4v",
    "model": "stl obj step glb gltf dxf dwg drawio excalidraw",
    "archive": "zip tar 7z rar",
}
FAMILY_BY_EXTENSION = {f".{name}": family for family, names in _FAMILIES.items() for name in names.split()}

# Names that are also ordinary words count only with their dot.
_AMBIGUOUS = words("doc log db sql step obj mid msg opus tex md zip tar har prisma")
EXTENSION_BY_WORD = {dotted[1:]: dotted for dotted in FAMILY_BY_EXTENSION if dotted[1:] not in _AMBIGUOUS} | {
    "pdfs": ".pdf",
    "csvs": ".csv",
    "excel": ".xlsx",
    "powerpoint": ".pptx",
    "ppt": ".pptx",
    "word": ".docx",
    "markdown": ".md",
    "latex": ".tex",
    "jupyter": ".ipynb",
}
FAMILY_WORDS = {
    "image": r"\b(?:images?|photos?|pictures?|screenshots?|ocr)\b|图片|图像|照片",
    "audio": r"\b(?:audio|speech|recordings?|transcri\w+|podcasts?|voice)\b|音频|录音|语音",
    "video": r"\b(?:videos?|movies?|clips?)\b|视频",
    "table": r"\b(?:spreadsheets?|workbooks?|tabular|datasets?)\b|表格",
    "document": r"\b(?:documents?|presentations?|slides|e-?books?)\b|文档",
}

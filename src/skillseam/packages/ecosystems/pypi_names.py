"""The PyPI distribution behind a well-known import. Any other name is never guessed: it may be a squatter's."""

import re
from collections.abc import Collection, Iterator

_SAME_NAME = """
accelerate aiofiles aiohttp aiosqlite akshare alembic altair anndata anthropic anyio apprise apscheduler arch arrow
arviz arxiv astral astropy astroquery asyncpg attrs autograd av babel backoff backtrader bcrypt bibtexparser bioservices
biotite bitarray bitstring black bleach bleak blessed bokeh boto3 botocore brotli build cachetools cantera cartopy
casadi catboost cbor2 ccxt celery cerberus certifi cffi chardet chess chevron chromadb cirq click cloudpickle
cloudscraper cmocean cobra cohere colorama colorcet colorlog contextily coverage croniter cryptography cssselect
cssutils cvxpy dacite dash dask datamol datasets datasketch dateparser decorator deepchem deepdiff defusedxml diagrams
diffusers dill diskcache django docker docling docopt docutils docx2pdf docx2txt docxcompose docxtpl dpkt duckdb dulwich
dynaconf easyocr ecdsa einops elasticsearch emcee emoji ephem exifread ezdxf faker fastapi fastavro fastmcp fastparquet
fasttext feedparser filelock filetype filterpy fiona fire flake8 flask flowio folium fsspec ftfy fuzzywuzzy gensim
geographiclib geojson geopandas geopy gevent gmpy2 gpxpy gradio graphviz groq gseapy gspread gunicorn gymnasium h3 h5py
hdbscan hjson hmmlearn holidays html2text html5lib httplib2 httpx humanfriendly humanize hypothesis icalendar ics idna
igraph ijson imageio imapclient img2pdf iminuit inflect inflection ipykernel isodate isort jax jieba jinja2 jmespath
joblib json5 jsonlines jsonpatch jsonpickle jsonschema kaleido keras keyring kubernetes langchain langdetect langgraph
langid leidenalg librosa lifelines lightgbm lightkurve litellm lmfit loguru logzero lxml lz4 mako mammoth markdown
markdown2 markdownify markitdown markupsafe matchms matplotlib mcp medchem meshio metpy midiutil mido mistune mlflow
mlxtend mnemonic molfeat moviepy mplfinance mpmath msal msgpack mss music21 mutagen mypy natsort nbclient nbconvert
nbformat networkx neurokit2 nibabel nltk noisereduce num2words numba numexpr numpy oauthlib obspy ocrmypdf olefile
ollama onnx onnxruntime openai opencc openpyxl opentrons optuna orjson ortools osmnx packaging pandapower pandas pandera
paramiko parsedatetime parsel passlib pathspec patsy pdf2docx pdf2image pdfkit pdfplumber pdfrw peewee pefile peft
pendulum pexpect phonenumbers piexif pikepdf pint platformdirs playwright plotly plotnine pmdarima polars polib
portalocker praw premailer prettytable prophet psutil psycopg pubchempy pulp pyarrow pyaudio pyautogui pybtex pycbc
pycodestyle pycountry pydantic pydeck pydeseq2 pydicom pydocstyle pydot pydub pyecharts pyfiglet pyflakes pygal pygame
pygments pylatexenc pylint pyloudnorm pymatgen pymc pymongo pymoo pymupdf pymupdf4llm pymysql pynput pyod pyodbc pyomo
pyopenms pyotp pypandoc pyparsing pypdf pypdfium2 pyperclip pyphen pypinyin pyproj pyreadstat pysam pyspark pystache
pytesseract pytest pyttsx3 pytz pyvis pyxlsb pyzbar pyzipper qiskit qrcode questionary qutip radon rapidfuzz rarfile
rasterio rawpy rdflib rdkit redis regex reportlab requests rich rtree ruff ruptures safetensors scanpy scapy schedule
scipy scrapy seaborn segno selectolax selenium semver send2trash setuptools shap shapely shortuuid simplejson simpy six
skyfield snownlp sortedcontainers sounddevice soundfile soupsieve spacy sphinx spotipy sqlalchemy sqlglot sqlparse
squarify srt starlette statsforecast statsmodels streamlit stripe striprtf structlog sumy svglib svgwrite sympy tabulate
tenacity tensorflow termcolor textblob textstat textual thefuzz tifffile tiktoken timezonefinder tinycss2 tinydb tinytag
tldextract tokenizers toml tomli tomlkit torch torchaudio torchvision tornado tqdm trafilatura transformers trimesh trio
tushare tweepy twilio typeguard typer tzdata tzlocal ujson uncertainties unidecode unidiff urllib3 uvicorn validators
vobject wandb watchdog watchfiles wcwidth weasyprint web3 webcolors websockets werkzeug wikipedia wordcloud xarray
xgboost xhtml2pdf xlrd xlsxwriter xlwt xmltodict xxhash yake yfinance zarr zstandard zxcvbn
"""

# The distribution has hyphens where the import has underscores.
_HYPHENATED = """
category_encoders charset_normalizer curl_cffi deep_translator docstring_parser edge_tts email_validator et_xmlfile
exchange_calendars extract_msg factor_analyzer fake_useragent faster_whisper huggingface_hub imageio_ffmpeg jsonpath_ng
langchain_community langchain_core langchain_openai llama_index lunar_python matplotlib_venn mdit_py_plugins
more_itertools nest_asyncio notion_client numpy_financial pandas_datareader pillow_heif pretty_midi prompt_toolkit
pydantic_settings pymannkendall python_calamine qdrant_client rank_bm25 recurring_ical_events requests_cache
requests_oauthlib sentence_transformers sentry_sdk slack_sdk tomli_w tree_sitter typing_extensions
youtube_transcript_api yt_dlp
"""

# Each is IMPORT=DISTRIBUTION.
_OTHER_NAME = """
Bio=biopython Crypto=pycryptodome Cryptodome=pycryptodomex IPython=ipython Levenshtein=levenshtein MDAnalysis=mdanalysis
MySQLdb=mysqlclient OpenGL=pyopengl OpenSSL=pyopenssl PIL=pillow PyPDF2=pypdf2 PyQt5=pyqt5 PyQt6=pyqt6 PySide6=pyside6
adjustText=adjusttext antlr4=antlr4-python3-runtime attr=attrs barcode=python-barcode bidi=python-bidi
bs4=beautifulsoup4 bson=pymongo cairo=pycairo cairosvg=cairosvg camelot=camelot-py chinese_calendar=chinesecalendar
cv2=opencv-python-headless dateutil=python-dateutil discord=discord-py dns=dnspython docx=python-docx
dotenv=python-dotenv ebooklib=ebooklib elftools=pyelftools faiss=faiss-cpu ffmpeg=ffmpeg-python fitz=pymupdf
fontTools=fonttools fpdf=fpdf2 frontmatter=python-frontmatter git=gitpython github=pygithub gitlab=python-gitlab
google.auth=google-auth google.cloud.bigquery=google-cloud-bigquery google.cloud.storage=google-cloud-storage
google.genai=google-genai google.generativeai=google-generativeai google.oauth2=google-auth google.protobuf=protobuf
google_auth_httplib2=google-auth-httplib2 google_auth_oauthlib=google-auth-oauthlib
googleapiclient=google-api-python-client grpc=grpcio gtts=gtts imagehash=imagehash imblearn=imbalanced-learn
jose=python-jose jwt=pyjwt magic=python-magic markdown_it=markdown-it-py mpl_toolkits=matplotlib
msoffcrypto=msoffcrypto-tool mysql.connector=mysql-connector-python nacl=pynacl netCDF4=netcdf4 odf=odfpy
paho.mqtt=paho-mqtt pdfminer=pdfminer-six pkg_resources=setuptools pptx=python-pptx psycopg2=psycopg2-binary
pyLDAvis=pyldavis pylab=matplotlib pywt=pywavelets readability=readability-lxml ruamel.yaml=ruamel-yaml serial=pyserial
shapefile=pyshp skbio=scikit-bio skimage=scikit-image sklearn=scikit-learn sksurv=scikit-survival slugify=python-slugify
socks=pysocks speech_recognition=speechrecognition spellchecker=pyspellchecker stl=numpy-stl swisseph=pyswisseph
tabula=tabula-py tavily=tavily-python telegram=python-telegram-bot umap=umap-learn usb=pyusb
vaderSentiment=vadersentiment websocket=websocket-client webvtt=webvtt-py whisper=openai-whisper yaml=pyyaml
z3=z3-solver zmq=pyzmq
"""

# Each is DISTRIBUTION=PROGRAM, for a library that is a front for a program which it does not bring.
_FRONTS = """
diagrams=dot ffmpeg-python=ffmpeg graphviz=dot openai-whisper=ffmpeg pdf2image=pdftoppm pdfkit=wkhtmltopdf pydub=ffmpeg
pypandoc=pandoc pyspark=java pytesseract=tesseract tabula-py=java
"""

# A library, what it imports only for some calls and does not bring, and those calls.
_BEHIND_CALLS = (
    ("pandas", "openpyxl", r"\b(?:read_excel|to_excel|ExcelWriter|ExcelFile)\("),
    ("pandas", "xlsxwriter", r"""\bengine ?= ?["']xlsxwriter["']"""),
    ("pandas", "tabulate", r"\.to_markdown\("),
    ("pandas", "pyarrow", r"\.(?:read|to)_(?:parquet|feather)\("),
    ("pandas", "lxml", r"\.read_(?:html|xml)\("),
    ("pandas", "jinja2", r"\.to_latex\("),
    ("pandas", "matplotlib", r"\.(?:plot|hist|boxplot)[(.]"),
    ("geopandas", "matplotlib", r"\.plot\("),
    ("astropy", "scipy", r"\.(?:\w+_distance|age|lookback_time|match_to_catalog_\w+)\("),
    ("bs4", "lxml", r"""\bBeautifulSoup\(.{0,200}["'](?:lxml|xml|lxml-xml)["']"""),
    ("bs4", "html5lib", r"""\bBeautifulSoup\(.{0,200}["']html5lib["']"""),
    ("plotly", "kaleido", r"\.write_image\("),
    ("networkx", "scipy", r"\.(?:pagerank|kamada_kawai_layout|adjacency_matrix)\("),
    ("qrcode", "PIL", r"\.make_image\(|\bqrcode\.make\("),
    ("barcode", "PIL", r"\bImageWriter\("),
)

PROGRAM_BY_DISTRIBUTION = dict(pair.split("=") for pair in _FRONTS.split())
DISTRIBUTION_BY_IMPORT = {name: name.replace("_", "-") for name in (_SAME_NAME + _HYPHENATED).split()}
DISTRIBUTION_BY_IMPORT |= dict(pair.split("=") for pair in _OTHER_NAME.split())
"""A key is dotted where several distributions share a namespace, as under `google`."""


def distribution_of(module: str) -> str | None:
    """The distribution for a dotted module name, by its longest known prefix."""
    while module and module not in DISTRIBUTION_BY_IMPORT:
        module = module.rpartition(".")[0]
    return DISTRIBUTION_BY_IMPORT.get(module)


def modules_behind(code: str, libraries: Collection[str]) -> Iterator[tuple[str, int]]:
    """What these libraries will import for the calls in this code, each with the offset of its first call."""
    for library, module, calls in _BEHIND_CALLS:
        if library in libraries and (call := re.search(calls, code)):
            yield module, call.start()

"""The Chat Completions servers known by name. Their quirks are data, and this module imports nothing heavy."""

from collections.abc import Mapping
from dataclasses import dataclass, field

COMPATIBLE = "compatible"


@dataclass(frozen=True)
class Preset:
    label: str
    base_url: str
    key_variable: str | None
    """None for a server that needs no key."""
    example_model: str
    """Without the provider's name."""
    context_tokens: int = 32_000
    other_key_variables: tuple[str, ...] = ()
    calling_message: Mapping[str, object] = field(default_factory=dict)
    """Added to each earlier assistant message that holds calls."""
    call: Mapping[str, object] = field(default_factory=dict)
    """Added to each earlier call."""
    obeys_tool_choice: bool = True
    keeps_connections: bool = True
    """llama.cpp closes one after a stream without saying so, which breaks a request that follows at once."""
    fixes: Mapping[str, str] = field(default_factory=dict)
    """By error code, advice that replaces the general one. `{model}` stands for the model's name."""


# These servers refuse a history whose calls lack the field, even when there was no reasoning.
_EMPTY_REASONING = {"reasoning_content": ""}

PRESETS: dict[str, Preset] = {
    "openai": Preset("OpenAI", "https://api.openai.com/v1", "OPENAI_API_KEY", "gpt-4.1", 128_000),
    "deepseek": Preset(
        "DeepSeek",
        "https://api.deepseek.com",
        "DEEPSEEK_API_KEY",
        "deepseek-chat",
        128_000,
        calling_message=_EMPTY_REASONING,
    ),
    "qwen": Preset("Qwen", "https://dashscope-intl.aliyuncs.com/compatible-mode/v1", "DASHSCOPE_API_KEY", "qwen-plus"),
    "minimax": Preset("MiniMax", "https://api.minimax.io/v1", "MINIMAX_API_KEY", "MiniMax-M2", 128_000),
    "kimi": Preset(
        "Kimi", "https://api.moonshot.ai/v1", "MOONSHOT_API_KEY", "kimi-k2.5", calling_message=_EMPTY_REASONING
    ),
    "zhipu": Preset(
        "Zhipu", "https://api.z.ai/api/paas/v4", "ZAI_API_KEY", "glm-4.6", other_key_variables=("ZHIPU_API_KEY",)
    ),
    "gemini": Preset(
        "Gemini",
        "https://generativelanguage.googleapis.com/v1beta/openai/",
        "GEMINI_API_KEY",
        "gemini-2.5-flash",
        128_000,
        call={"extra_content": {"google": {"thought_signature": "skip_thought_signature_validator"}}},
    ),
    "openrouter": Preset("OpenRouter", "https://openrouter.ai/api/v1", "OPENROUTER_API_KEY", "openai/gpt-4.1"),
    "ollama": Preset(
        "Ollama",
        "http://localhost:11434/v1",
        None,
        "qwen3",
        4096,  # Ollama's own default on most machines. Past it, Ollama drops old messages and says nothing.
        obeys_tool_choice=False,
        fixes={"provider_unreachable": "Run `ollama serve`.", "model_unknown": "Run `ollama pull {model}`."},
    ),
    "lmstudio": Preset(
        "LM Studio",
        "http://localhost:1234/v1",
        None,
        "qwen/qwen3-8b",
        fixes={"provider_unreachable": "Run `lms server start`."},
    ),
    "llamacpp": Preset(
        "llama.cpp",
        "http://localhost:8080/v1",
        None,
        "default",
        keeps_connections=False,
        fixes={
            "provider_unreachable": "Run `llama-server --jinja -m MODEL.gguf`.",
            "provider_unsupported": "Start llama-server with --jinja for tools, and with --mmproj for pictures.",
        },
    ),
    "vllm": Preset(
        "vLLM",
        "http://localhost:8000/v1",
        None,
        "Qwen/Qwen3-8B",
        fixes={
            "provider_unreachable": "Run `vllm serve {model}`.",
            "provider_unsupported": "For tools, start vLLM with --enable-auto-tool-choice and --tool-call-parser.",
        },
    ),
}

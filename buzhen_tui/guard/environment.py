"""Which environment variables are credentials."""

import re
from collections.abc import Iterable, Mapping

_PROVIDER = re.compile(
    r"(ANTHROPIC|OPENAI|AZURE|AWS|GOOGLE|GEMINI|VERTEX|GCLOUD|OPENROUTER|DEEPSEEK|GROQ|MISTRAL|XAI"
    r"|TOGETHER|FIREWORKS|CEREBRAS|COHERE|PERPLEXITY|DEEPINFRA|MOONSHOT|KIMI|ZHIPU|ZAI|DASHSCOPE"
    r"|MINIMAX|SILICONFLOW|NVIDIA|HF|CLOUDFLARE|AI_GATEWAY|OLLAMA|LMSTUDIO|OPENCODE)_(\w*_)?"
    r"(KEY|KEY_ID|TOKEN|TOKEN_BEDROCK|SECRET|CREDENTIALS|BASE_URL|API_BASE|ENDPOINT|HOST|PROFILE"
    r"|REGION|LOCATION|PROJECT|RESOURCE_NAME|ACCOUNT_ID|GATEWAY_ID)"
    r"|\w+_API_KEY|GITHUB_TOKEN|GITLAB_TOKEN|OPENCODE_CONFIG(_DIR|_CONTENT)?"
)
_CREDENTIAL = re.compile(
    r"^(OPENCODE|BUZHEN)(_|$)|PASSWORD|PASSWD|PASSPHRASE|APIKEY|AUTHTOKEN"
    r"|(^|_)(SECRETS?|TOKEN|CREDENTIALS?|PASS|PAT|AUTH|COOKIE|DSN)(_|$)|_KEY(_ID|_BASE)?$|_PWD$",
    re.I,
)
_URL_WITH_PASSWORD = re.compile(r"://[^/:@\s]*:[^/@\s]+@")
# Without these, an approved install could not reach its registry.
_ROUTE = re.compile(r"PROXY$|INDEX(_URL)?$|REGISTRY$", re.I)


def provider_keys(env: Mapping[str, str]) -> dict[str, str]:
    """The variables that choose a model provider, or authenticate to one."""
    return {name: value for name, value in env.items() if value and _PROVIDER.fullmatch(name)}


def command_env(env: Mapping[str, str], provider_keys: Iterable[str] = ()) -> dict[str, str]:
    """`env` without credentials. `provider_keys` names more, such as a custom provider's."""
    named = set(provider_keys)
    return {
        name: value
        for name, value in env.items()
        if name not in named and not _is_credential(name, value)
    }


def _is_credential(name: str, value: str) -> bool:
    if _CREDENTIAL.search(name):
        return True
    return bool(_URL_WITH_PASSWORD.search(value)) and not _ROUTE.search(name)

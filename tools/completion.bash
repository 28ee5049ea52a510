# shellcheck shell=bash
# Bash completion for gst-npu. Commands and options are read from its --help.

_gst_npu() {
  local program=${1/#\~\//$HOME/} word=$2 previous=$3 command=${COMP_WORDS[1]} words='' help value=''
  COMPREPLY=()

  if [ "$COMP_CWORD" = 1 ] || [ "$COMP_CWORD:$command" = 2:help ]; then
    words=$("$program" --help 2>/dev/null | sed -n 's/^  \([a-z]*\)  .*/\1/p')
    [[ $word != -* ]] || words='--help --version'
  else
    help=$("$program" "$command" --help 2>/dev/null) || return 0
    # Bash splits --option=value into three words.
    [ "$previous" != = ] || previous=${COMP_WORDS[COMP_CWORD - 2]}
    [ "$word" != = ] || word=
    if [[ $previous =~ ^--?[a-z-]+$ ]]; then
      value=$(sed -nE "s/^  ($previous, --[a-z-]+|... $previous) ([^ ]+) .*/\2/p" <<<"$help")
    fi

    if [ -z "$value" ] && [[ $word == -* ]]; then
      words=$(sed -nE 's/^  ... (--[a-z-]+).*/\1/p' <<<"$help")
    elif [ -z "$value" ] && [ "$command" = install ]; then
      words=$(sed -n '3{s/.*: //; s/ or / /; s/[,.]//g; p}' <<<"$help")
    elif [[ $value =~ ^(|FILE|PATH|INPUT|OUTPUT|IMAGES)$ ]]; then
      compopt -o default 2>/dev/null
    elif [ "$value" = DIR ]; then
      compopt -o dirnames 2>/dev/null
    fi
  fi
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}

complete -F _gst_npu gst-npu

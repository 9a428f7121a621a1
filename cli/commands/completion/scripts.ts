import { quote } from 'shlex';
import type { Place, Word } from './places.ts';

// Each script walks the words so far down the tree. Where it has nothing to offer, files complete.

function descent(places: readonly Place[]): string {
  const paths = places.map(({ path }) => quote(path)).join('|');
  return `case "$place $word" in ${paths}) place="$place $word" ;; esac`;
}

/** The arms of a `case "$place:$previous:$current"`, for bash and zsh. */
function arms(places: readonly Place[], offer: (words: readonly Word[]) => string): string {
  return places
    .flatMap(({ path, words, flags }) => [
      ...flags.flatMap(({ word, values }) => {
        const offered = values?.map((value) => ({ word: value, help: '' }));
        return offered ? `${quote(`${path}:${word}:`)}*) ${offer(offered)} ;;` : [];
      }),
      `${quote(`${path}:`)}*:-*) ${offer(flags)} ;;`,
      `${quote(`${path}:`)}*) ${offer(words)} ;;`,
    ])
    .join('\n    ');
}

function bash(places: readonly Place[]): string {
  const offer = (words: readonly Word[]): string =>
    `offers=${quote(words.map(({ word }) => word).join(' '))}`;
  return `_jobwire() {
  local place=jobwire word offers current=\${COMP_WORDS[COMP_CWORD]}
  for word in "\${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
    [[ $word == -- ]] && return
    ${descent(places)}
  done
  case "$place:\${COMP_WORDS[COMP_CWORD-1]}:$current" in
    ${arms(places, offer)}
  esac
  COMPREPLY=($(compgen -W "$offers" -- "$current"))
}
complete -o default -F _jobwire jobwire`;
}

function zsh(places: readonly Place[]): string {
  const offer = (words: readonly Word[]): string =>
    `offers=(${words.map(({ word, help }) => quote(help ? `${word}:${help}` : word)).join(' ')})`;
  return `_jobwire() {
  local place=jobwire word
  local -a offers
  for word in "\${(@)words[2,CURRENT-1]}"; do
    [[ $word == -- ]] && { _files; return }
    ${descent(places)}
  done
  case "$place:\${words[CURRENT-1]}:\${words[CURRENT]}" in
    ${arms(places, offer)}
  esac
  if (( $#offers )); then _describe jobwire offers; else _files; fi
}
compdef _jobwire jobwire`;
}

function fish(places: readonly Place[]): string {
  const text = (words: string): string => `'${words.replace(/['\\]/g, '\\$&')}'`;
  const rules = places.flatMap(({ path, words, flags }) => {
    const rule = `complete -c jobwire -n ${text(`__jobwire_at ${path}`)}`;
    return [
      ...words.map(({ word, help }) => `${rule} -f -a ${word} -d ${text(help)}`),
      ...flags.map(({ word, help, values }) => {
        const value = values?.length ? ` -x -a ${text(values.join(' '))}` : values ? ' -r' : '';
        return `${rule} -l ${word.slice(2)}${value} -d ${text(help)}`;
      }),
    ];
  });
  return `function __jobwire_at
  set -l place jobwire
  for word in (commandline -opc)[2..-1]
    contains -- "$place $word" ${places.map(({ path }) => text(path)).join(' ')}; and set place "$place $word"
  end
  test "$place" = "$argv"
end
${rules.join('\n')}`;
}

export const SCRIPTS = { bash, zsh, fish } as const;

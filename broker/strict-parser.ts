import { isUtf8 } from 'node:buffer';
import type { ParserInternals } from './internals.ts';

/**
 * Left to itself the parser mends text that is not UTF-8, which MQTT forbids as it does U+0000,
 * and groups user properties by name, which loses their order.
 */
export function makeStrict(parser: ParserInternals): void {
  const { _parseString, _parseStringPair, _parseProperties } = parser;
  let pairs: object[] = [];
  parser._parseString = (): string | null => {
    const from = parser._pos + 2;
    const text = _parseString.call(parser);
    const isMended = text?.includes('\uFFFD') && !isUtf8(parser._list.slice(from, parser._pos));
    return isMended || text?.includes('\0') ? null : text;
  };
  parser._parseStringPair = (): ReturnType<typeof _parseStringPair> => {
    const pair = _parseStringPair.call(parser);
    pairs.push({ [pair.name ?? '']: pair.name === null ? null : pair.value });
    return pair;
  };
  parser._parseProperties = (): ReturnType<typeof _parseProperties> => {
    pairs = [];
    const properties = _parseProperties.call(parser);
    if (properties && pairs.length > 0) properties.userProperties = pairs;
    return properties;
  };
}

export type StartErrorCode = 'command_not_found' | 'command_not_runnable' | 'watchdog_failed';

/** The command was not started. */
export class StartError extends Error {
  override readonly name = 'StartError';
  readonly code: StartErrorCode;

  constructor(code: StartErrorCode, message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
  }
}

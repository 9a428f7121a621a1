/** The registry's way to a broker, in its own process or over the network. */
export interface Link {
  /** Publishes in the order of the calls. At QoS 1, the default, it rejects if the broker may not have it. */
  publish(topic: string, payload: string, retain: boolean, qos?: 0 | 1): Promise<void>;
  subscribe(filter: string, handle: (topic: string, payload: Buffer) => void): Promise<void>;
  /** The broker may have lost its retained messages. */
  onReconnect(listener: () => void): void;
  /** Whether reports can get through just now. Time without that counts for nothing (J9). */
  isHealthy(): boolean;
}

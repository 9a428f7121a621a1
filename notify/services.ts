import manifest from '../package.json' with { type: 'json' };
import { type Notice, noticeText } from '../views/notice.ts';

// What each service is sent, within its limits and so that no text pings anybody.

export interface Post {
  readonly url: URL;
  readonly body: object;
  readonly headers?: Record<string, string>;
}

export interface Service {
  /** Whether an address is this service's, when it does not say so itself. */
  owns(url: URL): boolean;
  /** What its address must look like, if this one does not. */
  wants?(url: URL): string | false;
  post(url: URL, notice: Notice): Post;
  /** The statuses with which it says that this address will never work. */
  readonly refusals: readonly number[];
}

const NTFY_TOPIC = /\/([-\w]{1,64})\/?$/;
const ENTITIES: Record<string, string> = { '&': '&amp;', '<': '&lt;', '>': '&gt;' };

const ntfy: Service = {
  owns: ({ hostname }) => hostname.startsWith('ntfy.'),
  wants: ({ pathname }) => !NTFY_TOPIC.test(pathname) && 'https://ntfy.sh/TOPIC',
  post(address, notice): Post {
    const url = new URL(address);
    const topic = NTFY_TOPIC.exec(url.pathname)?.[1];
    url.pathname = url.pathname.replace(NTFY_TOPIC, '/');
    // Past 4,096 bytes a message would become an attachment.
    const message = noticeText(
      { ...notice, title: '' },
      (text) => Buffer.byteLength(JSON.stringify(text)) <= 4096,
    );
    return {
      url,
      body: { topic, title: notice.title, message, priority: notice.jobs.length > 0 ? 4 : 3 },
    };
  },
  refusals: [],
};

const slack: Service = {
  owns: ({ hostname }) => hostname === 'hooks.slack.com',
  post(url, notice): Post {
    const escaped = (text: string): string =>
      text.replace(/[&<>]/g, (sign) => ENTITIES[sign] ?? sign);
    const text = escaped(noticeText(notice, (all) => escaped(all).length <= 4000));
    return { url, body: { text, mrkdwn: false, unfurl_links: false, unfurl_media: false } };
  },
  refusals: [400, 403, 404, 410],
};

const discord: Service = {
  owns: ({ hostname }) => /(^|\.)discord(app)?\.com$/.test(hostname),
  post(address, notice): Post {
    const url = new URL(address);
    // Without this it answers before it has saved the message.
    url.searchParams.set('wait', 'true');
    const escaped = (text: string): string => text.replace(/[\\*_~`|>#[\]<]/g, '\\$&');
    const content = escaped(noticeText(notice, (all) => escaped(all).length <= 2000));
    const noPreviews = 4;
    const headers = { 'user-agent': `DiscordBot (jobwire, ${manifest.version})` };
    return { url, headers, body: { content, allowed_mentions: { parse: [] }, flags: noPreviews } };
  },
  refusals: [401, 404],
};

const telegram: Service = {
  owns: ({ hostname }) => hostname === 'api.telegram.org',
  wants: ({ pathname, searchParams }) =>
    !(pathname.endsWith('/sendMessage') && searchParams.get('chat_id')) &&
    'https://api.telegram.org/botTOKEN/sendMessage?chat_id=CHAT',
  post(address, notice): Post {
    const url = new URL(address);
    const given = Object.fromEntries(url.searchParams);
    url.search = '';
    // No parameter mutes a mention, so an invisible sign breaks it.
    const escaped = (text: string): string => text.replaceAll('@', '@\u2060');
    const text = escaped(noticeText(notice, (all) => escaped(all).length <= 4096));
    return {
      url,
      body: { ...given, parse_mode: undefined, text, link_preview_options: { is_disabled: true } },
    };
  },
  refusals: [400, 401, 403, 404],
};

const webhook: Service = {
  owns: () => true,
  // Many chat servers take a `text` as Slack does, and would read mentions in it, so it has another name.
  post: (url, notice) => ({
    url,
    body: {
      title: notice.title,
      message: noticeText(notice, (text) => text.length <= 10_000),
      jobs: notice.jobs,
      groups: notice.groups,
    },
  }),
  refusals: [],
};

export const SERVICES: ReadonlyMap<string, Service> = new Map(
  Object.entries({ ntfy, slack, discord, telegram, webhook }),
);

// Command line: opens each dashboard in Chromium, makes its HTTP requests, and writes the results.
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { chromium } from 'playwright-core';

const USAGE = `usage: preview --prometheus URL --api URL [--header 'Name: value']... [--var name=value]...
               [--from now-1h --to now] [--width 1920] [--theme dark|light] [--user admin] [--folded]
               [--only UID]... --out DIR DASHBOARD.json...`;
const ROOT = fileURLToPath(new URL('..', import.meta.url));
const PAGE = 'https://preview.invalid/'; // Never resolved: serveAsset answers every request.
const CHROMIUM_FLAGS = [
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-sync',
  '--disable-quic',
  '--no-first-run',
];
const ASSETS = [
  [/^\/(page\.(?:js|css))$/, 'dist/$1'],
  [/^.*\/angle-double-left\.svg$/, '../node_modules/@grafana/ui/dist/public/img/icons/unicons/angle-left.svg'], // Not published.
  [/^\/public\/build\/img\/(icons\/.+)$/, '../node_modules/@grafana/ui/dist/public/img/$1'],
  [/^.*\/Inter-Medium.*$/, '../node_modules/@fontsource/inter/files/inter-latin-500-normal.woff2'],
  [/^.*\/Inter-.*$/, '../node_modules/@fontsource/inter/files/inter-latin-400-normal.woff2'],
  [/^.*\/fonts\/roboto\/.*$/, '../node_modules/@fontsource/roboto-mono/files/roboto-mono-latin-400-normal.woff2'],
];
const HTML = `<!doctype html><meta charset="utf-8"><link rel="stylesheet" href="page.css">
<div id="root"></div><script src="page.js"></script>`;

function split(text, separator) {
  const at = text.indexOf(separator);
  if (at < 1) throw new Error(`expected NAME${separator}VALUE, got "${text}"`);
  return [text.slice(0, at).trim(), text.slice(at + 1).trim()];
}

function readDashboard(file) {
  try {
    const json = JSON.parse(readFileSync(file, 'utf8'));
    const dashboard = json.dashboard ?? json;
    if (!Array.isArray(dashboard.panels)) throw new Error('not a classic dashboard: it has no "panels" list');
    return { ...dashboard, uid: dashboard.uid || basename(file, '.json') };
  } catch (error) {
    throw new Error(`${file}: ${error.message}`);
  }
}

function readArguments() {
  const text = (fallback) => ({ type: 'string', default: fallback });
  const list = { type: 'string', multiple: true, default: [] };
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: {
      prometheus: text(), api: text(), out: text(), from: text(), to: text(), header: list, var: list, only: list,
      width: text('1920'), theme: text('dark'), user: text('admin'), folded: { type: 'boolean' },
      help: { type: 'boolean', short: 'h' },
    },
  });
  if (values.help) {
    console.log(USAGE);
    process.exit(0);
  }
  if (!values.out || !positionals.length) throw new Error('--out and at least one dashboard are required');
  if (!['dark', 'light'].includes(values.theme)) throw new Error('--theme is dark or light');
  if (!/^\d+$/.test(values.width) || values.width < 800) throw new Error('--width is a number of pixels, 800 or more');
  for (const name of ['prometheus', 'api']) {
    const url = values[name];
    if (url && !(/^https?:/.test(url) && URL.canParse(url))) throw new Error(`--${name} is an http(s) URL`);
  }
  const dashboards = positionals.map(readDashboard);
  dashboards.forEach(({ uid }, index) => {
    if (!/^[\w-]{1,40}$/.test(uid)) throw new Error(`uid "${uid}" must be 1 to 40 letters, digits, - or _`);
    if (dashboards.findIndex((other) => other.uid === uid) < index) throw new Error(`uid "${uid}" is used twice`);
  });
  for (const uid of values.only) {
    if (!dashboards.some((dashboard) => dashboard.uid === uid)) throw new Error(`--only ${uid}: no given dashboard has this uid`);
  }
  const vars = values.var.map((pair) => split(pair, '='));
  for (const [name] of vars) {
    const known = dashboards.some((dashboard) => dashboard.templating?.list?.some((v) => v.name === name));
    if (!known) throw new Error(`--var ${name}: no given dashboard has this variable`);
  }
  const headers = values.header.map((line) => split(line.replaceAll('${__user.login}', values.user), ':'));
  return { ...values, width: Number(values.width), dashboards, vars, headers };
}

/** Makes one data request for the page. Neither it nor a redirect may leave the server named on the command line. */
async function request(settings, source, address, headers) {
  const { origin } = new URL(settings[source]);
  const allHeaders = [...(source === 'api' ? settings.headers : []), ...headers];
  try {
    let url = new URL(address);
    if (source === 'api') url.searchParams.set('viewer', settings.user); // As the provisioned data source does.
    for (let hop = 0; hop < 5; hop++) {
      if (url.origin !== origin) throw new Error(`${url.origin} is not the --${source} server`);
      const response = await fetch(url, { headers: allHeaders, redirect: 'manual', signal: AbortSignal.timeout(60_000) });
      const body = await response.text();
      const location = response.status >= 300 && response.status < 400 && response.headers.get('location');
      if (!location) return { status: response.status, body };
      url = new URL(location, url);
    }
    throw new Error('too many redirects');
  } catch (error) {
    return { failure: error.cause?.message || error.message };
  }
}

function serveAsset(route) {
  const url = new URL(route.request().url());
  if (url.href === PAGE) return route.fulfill({ contentType: 'text/html', body: HTML });
  const asset = url.href.startsWith(PAGE) && ASSETS.find(([pattern]) => pattern.test(url.pathname));
  const path = asset && join(ROOT, url.pathname.replace(...asset));
  return path && existsSync(path) ? route.fulfill({ path }) : route.abort();
}

async function preview(browser, dashboard, settings) {
  const started = Date.now();
  const page = await browser.newPage({ viewport: { width: settings.width, height: 600 }, locale: 'en-US' });
  const crashes = [];
  page.on('pageerror', (error) => crashes.push(error.message));
  await page.route('**/*', serveAsset);
  await page.exposeFunction('request', (...args) => request(settings, ...args));
  await page.exposeFunction('setHeight', (height) => page.setViewportSize({ width: settings.width, height }));
  await page.addInitScript((login) => {
    const user = { id: 1, login, email: `${login}@example.org`, orgId: 1, orgName: 'Main Org.' };
    window.grafanaBootData = { user, settings: { featureToggles: {} }, navTree: [], assets: {} };
  }, settings.user);
  await page.goto(PAGE);
  const output = join(settings.out, dashboard.uid);
  let report = { uid: dashboard.uid, title: dashboard.title, variables: [], panels: [], problems: [] };
  try {
    const input = JSON.stringify([dashboard, { ...settings, header: [], headers: [] }]);
    report = JSON.parse(await page.evaluate((json) => window.preview(...JSON.parse(json)).then(JSON.stringify), input));
  } catch (error) {
    crashes.push(error.message.split('\n')[0].replace(/^page\.evaluate: (Error: )?/, ''));
  }
  await page.screenshot({ path: `${output}.png`, timeout: 120_000 });
  await page.close();
  report.problems.push(...[...new Set(crashes)].map((message) => ({ check: 'crash', where: 'dashboard', message })));
  report.ms = Date.now() - started;
  writeFileSync(`${output}.json`, `${JSON.stringify(report, null, 2)}\n`);
  return report;
}

/** Prints a report and returns whether it is free of errors and problems. */
function summarize({ uid, panels, problems, ms }, out) {
  const count = (status) => panels.filter((panel) => panel.status === status).length;
  console.log(
    `${uid}: ${count('ok')} ok, ${count('empty')} empty, ${count('error')} error, ${problems.length} problems` +
      ` (${(ms / 1000).toFixed(1)} s) -> ${join(out, uid)}.png`,
  );
  for (const { id, title, status, errors, notes } of panels) {
    const where = `panel ${id} "${title}"`;
    if (status === 'empty') console.log(`  empty    ${where}`);
    for (const note of notes) console.log(`  note     ${where}: ${note}`);
    for (const error of errors) console.log(`  ERROR    ${where}: ${error}`);
  }
  for (const { check, where, message } of problems) console.log(`  PROBLEM  ${where}: ${message} [${check}]`);
  return !count('error') && !problems.length;
}

let settings;
try {
  settings = readArguments();
  mkdirSync(settings.out, { recursive: true });
} catch (error) {
  console.error(`preview: ${error.message}\n${USAGE}`);
  process.exit(2);
}
const browser = await chromium.launch({ executablePath: process.env.CHROMIUM ?? '/usr/bin/chromium', args: CHROMIUM_FLAGS });
try {
  for (const dashboard of settings.dashboards) {
    if (settings.only.length && !settings.only.includes(dashboard.uid)) continue;
    if (!summarize(await preview(browser, dashboard, settings), settings.out)) process.exitCode = 1;
  }
} finally {
  await browser.close();
}

// Browser entry: loads one dashboard, draws it, and returns its report.
import { EventBusSrv, ThemeContext, createTheme } from '@grafana/data';
import { config } from '@grafana/runtime';
import { VariableValueSelectWrapper } from '@grafana/scenes';
import { Badge, Button, ErrorBoundary, GlobalStyles, Icon, PanelChrome, PanelContextProvider, Stack, TimeRangePicker } from '@grafana/ui';
import { flushSync } from 'react-dom';
import { createRoot } from 'react-dom/client';
import { checkDashboard, checkLinks, describePanel } from './checks.js';
import { GAP, layOut } from './layout.js';
import { migrate } from './migrate.js';
import { loadPanel } from './panel-data.js';
import { REAL_PANELS } from './panels.jsx';
import { STAND_INS } from './stand-ins.jsx';
import { resolveVariables } from './variables.js';

const MARGIN = 16;
const PANEL_CONTEXT = { eventsScope: 'preview', eventBus: new EventBusSrv() };
const ignore = () => {};

function Message({ children }) {
  return <div style={{ display: 'grid', placeItems: 'center', height: '100%', padding: GAP, opacity: 0.65, overflowWrap: 'anywhere' }}>{children}</div>;
}

function kindOf({ type }) {
  const note = `the preview cannot draw type "${type}"`;
  const unknown = { standIn: true, needsNoData: true, note, Component: () => <Message>{note}</Message> };
  return REAL_PANELS[type] ?? STAND_INS[type] ?? unknown;
}

function Panel({ cell: { panel, scope, box, data }, theme, timeZone }) {
  const { Component, padding, standIn, drawsNoData } = kindOf(panel);
  const { title, errors, status } = data.result;
  const failure = errors.join('; ');
  const body = (width, height) => {
    // Grafana draws a stat all the same, with its no-value text, and marks the error in the header.
    if (failure && !(drawsNoData && data.options)) return <Message>{failure}</Message>;
    if (status === 'empty' && !drawsNoData) return <Message>{data.fieldConfig.defaults.noValue ?? 'No data'}</Message>;
    return (
      <ErrorBoundary onError={(error) => errors.push(error.message)}>
        {({ error }) => (error ? <Message>{error.message}</Message> : <Component {...data} {...{ scope, theme, timeZone, title, width, height }} />)}
      </ErrorBoundary>
    );
  };
  return (
    <div style={{ position: 'absolute', ...box }}>
      <PanelChrome
        width={box.width} height={box.height} title={title} hoverHeader={!title} description={panel.description || undefined}
        padding={padding} statusMessage={failure || undefined} displayMode={panel.transparent ? 'transparent' : 'default'}
      >
        {(width, height) => <div style={{ width, height, overflow: 'hidden' }}>{body(width, height)}</div>}
      </PanelChrome>
      {standIn && <Badge text="stand-in" color="orange" style={{ position: 'absolute', top: 6, right: 6 }} />}
    </div>
  );
}

function Dashboard({ dashboard, scope, variables, sections, theme, timeZone }) {
  return (
    <div style={{ padding: MARGIN, background: theme.colors.background.canvas }}>
      <Stack justifyContent="space-between">
        <h4>{dashboard.title}</h4>
        <span style={{ color: theme.colors.text.secondary }}>Preview built from Grafana’s libraries, not a Grafana server</span>
      </Stack>
      <div style={{ display: 'flex', flexWrap: 'wrap', gap: GAP, margin: `${GAP}px 0 ${MARGIN}px` }}>
        {variables.map((variable) => <VariableValueSelectWrapper key={variable.state.key} variable={variable} />)}
        <div style={{ flex: 1 }} />
        {dashboard.links?.map((link, index) => (
          <Button key={index} variant="secondary" fill="outline" icon={link.icon === 'dashboard' ? 'apps' : undefined}>{scope.interpolate(link.title) || 'Dashboards'}</Button>
        ))}
        <TimeRangePicker
          value={scope.range} timeZone={timeZone} isOnCanvas
          onChange={ignore} onChangeTimeZone={ignore} onMoveBackward={ignore} onMoveForward={ignore} onZoom={ignore}
        />
      </div>
      {sections.map(({ row, cells, height }, index) => (
        <section key={index}>
          {row && (
            <h5 style={{ lineHeight: '30px', margin: `0 0 ${GAP}px` }}>
              <Icon name={cells.length ? 'angle-down' : 'angle-right'} /> {row.title} {row.collapsed && cells.length > 0 && <Badge text="starts collapsed" color="blue" />}
            </h5>
          )}
          <div style={{ position: 'relative', height }}>
            {cells.map((cell, position) => <Panel key={position} {...{ cell, theme, timeZone }} />)}
          </div>
        </section>
      ))}
    </div>
  );
}

/** Resolves once the page has stopped changing: plots, tables and icons each take a few frames. */
function settled() {
  return new Promise((resolve) => {
    let quiet = setTimeout(resolve, 400);
    setTimeout(resolve, 10_000);
    new MutationObserver(() => {
      clearTimeout(quiet);
      quiet = setTimeout(resolve, 400);
    }).observe(document.body, { subtree: true, childList: true, attributes: true });
  });
}

async function draw(props) {
  const root = createRoot(document.getElementById('root'));
  const render = (content) =>
    flushSync(() => root.render(
      <ThemeContext.Provider value={props.theme}>
        <GlobalStyles />
        <style>{'body { margin: 0; padding: 0 !important; overflow: hidden !important }'}</style>
        <PanelContextProvider value={PANEL_CONTEXT}>{content}</PanelContextProvider>
      </ThemeContext.Provider>,
    ));
  render(null); // Components measure text, so the fonts must be there first.
  await Promise.all(['400 14px Inter', '500 14px Inter', '12px "Roboto Mono"'].map((font) => document.fonts.load(font)));
  render(<Dashboard {...props} />);
  // Tables paint only while on screen, and the controls can wrap once their icons have loaded.
  for (let pass = 0; pass < 2; pass++) {
    await window.setHeight(document.getElementById('root').scrollHeight);
    await settled();
  }
}

window.preview = async (dashboard, settings) => {
  const theme = (config.theme2 = createTheme({ colors: { mode: settings.theme } }));
  const timeZone = dashboard.timezone || 'browser';
  const problems = new Map(); // Keyed by content, so that a repeated panel reports once.
  const problemAt = (where) => (check, message) => problems.set(where + message, { check, where, message });

  migrate(dashboard);
  checkDashboard(dashboard, settings.dashboards, problemAt);
  const { scope, variables, report } = await resolveVariables(dashboard, settings, problemAt);
  const sections = layOut(dashboard, scope, settings.width - 2 * MARGIN, settings.folded);
  const cells = sections.flatMap((section) => section.cells);
  for (const cell of cells) {
    const problem = problemAt(describePanel(cell.panel));
    cell.data = await loadPanel(cell, kindOf(cell.panel), { settings, theme, timeZone, problem });
    for (const { href } of cell.data.result.links ?? []) checkLinks(href, settings.dashboards, problem);
  }
  await draw({ dashboard, scope, variables, sections, theme, timeZone });

  return {
    uid: dashboard.uid,
    title: dashboard.title,
    from: scope.range.from.toISOString(),
    to: scope.range.to.toISOString(),
    variables: report,
    panels: cells.map(({ data: { result } }) => (result.errors.length ? { ...result, status: 'error' } : result)),
    problems: [...problems.values()],
  };
};

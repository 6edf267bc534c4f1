-- `:Baton` and its subcommands.
local actions = require("baton.actions")
local approval = require("baton.approval")
local chat = require("baton.chat")
local server = require("baton.server")
local session = require("baton.session")
local state = require("baton.state")
local task = require("baton.task")
local windows = require("baton.windows")

local api = vim.api
local M = {}

---Each runs as a task, with the text after its name and the lines of the range.
---@type table<string, fun(text: string, selection?: {text: string, startLine: integer, endLine: integer}): any>
local run = { review = approval.review, cancel = actions.cancel, restart = server.restart, new = session.create }

local handoff_flags = { "--pick", "--preview", "--new-session", "--no-model", "--budget=" }
local words = { handoff = handoff_flags, preview = handoff_flags, diff = { "--pick" }, allow = { "always" } }
words.compact = { "--preview", "--method=soft", "--method=handoff", "--method=shake", "--method=extract" }
vim.list_extend(words.compact, { "--method=remote", "--method=snapcompact" })

---@param call vim.api.keyset.create_user_command.command_args
function M.run(call)
  local name, text = vim.trim(call.args):match("^(%S*)%s*(.*)$")
  local lines = call.range > 0 and table.concat(api.nvim_buf_get_lines(0, call.line1 - 1, call.line2, false), "\n")
  local job = run[name ~= "" and name or "toggle"]
  if not job then return chat.say(("There is no :Baton %s. See :help :Baton"):format(name), "error") end
  task.run(job, text, lines and { text = lines, startLine = call.line1, endLine = call.line2 } or nil)
end

function M.complete(lead, line)
  local name = line:match("B%a*%s+(%S+)%s")
  if name == "attach" or name == "resume" then return vim.fn.getcompletion(lead, "file") end
  local choices = name and (words[name] or {}) or vim.fn.sort(vim.tbl_keys(run))
  return vim.tbl_filter(function(choice) return vim.startswith(choice, lead) end, choices)
end

---`--no-model --budget=900 the tests` becomes `{noModel = true, budget = 900, focus = "the tests"}`.
local function parse(text, known)
  local flag, value, rest = text:match("^(%-%-[^%s=]*=?)(%S*)%s*(.*)$")
  if not flag then return { focus = text } end
  if not (vim.list_contains(known, flag) or vim.list_contains(known, flag .. value)) then
    chat.fail(("There is no flag %s%s. Use %s"):format(flag, value, table.concat(known, ", ")))
  end
  local name = flag:match("^%-%-([^=]*)"):gsub("%-(%l)", string.upper)
  return vim.tbl_extend("force", parse(rest, known), { [name] = tonumber(value) or value == "" or value })
end

---Offers `items`, each shown as its `first` and `second` fields.
local function choose(items, prompt, none, first, second)
  if #items == 0 then chat.fail(none, "info") end
  local function describe(item)
    return item[first] .. (second and " · " .. item[second] or "") .. (item.current and " (in use)" or "")
  end
  return task.select(items, prompt, describe)
end

local function sessions(only_batons)
  local all = server.call("baton/session/list").sessions
  return vim.tbl_filter(function(item) return not only_batons or item.agent:lower() == "baton" end, all)
end

local function choose_session(prompt, only_batons)
  return choose(sessions(only_batons), prompt, "No sessions were found for this folder.", "title", "detail").session
end

local function choose_compaction(prompt)
  local all = vim.fn.reverse(session.call("compactions").compactions)
  return choose(all, prompt, "This session has no compactions yet.", "label", "shortSummary").entry
end

local function file_beside() return api.nvim_buf_get_name(api.nvim_win_get_buf(windows.editing() or 0)) end

local function attach(path, selection)
  path = path ~= "" and vim.fs.abspath(path) or selection and api.nvim_buf_get_name(0) or file_beside()
  if not selection and (path == "" or path:find("^baton://")) then chat.fail("Name a file, or select some lines.") end
  local attachment = vim.tbl_extend("error", { path = path ~= "" and path or "untitled" }, selection or {})
  table.insert(state.attachments, attachment)
  require("baton.status").refresh()
end

function run.toggle(_, selection) (chat.window() and not selection and chat.close or run.chat)("", selection) end

function run.chat(text, selection)
  if selection then attach("", selection) end
  chat.open(text == "")
  if text ~= "" then return actions.prompt(text) end
  vim.cmd("startinsert!")
  session.ensure()
end

function run.attach(path, selection)
  attach(path, selection)
  chat.open()
  session.ensure()
end

function run.detach()
  state.attachments = {}
  require("baton.status").refresh()
end

function run.handoff(text)
  local argument = parse(text, handoff_flags)
  if argument.pick or require("baton.transcript").is_empty() then
    argument.pick, argument.session = nil, choose_session("Hand off which session?")
    argument.focus = task.input("Focus (optional): ", argument.focus)
  end
  chat.open(true) -- it shows the progress, and takes Esc
  actions.execute("baton.handoff", vim.tbl_extend("keep", argument, { session = session.ensure() }))
end

function run.compact(text)
  local argument = parse(text, words.compact)
  chat.open(true)
  actions.execute("baton.compact", vim.tbl_extend("keep", argument, { session = session.ensure() }))
end

for _, name in ipairs({ "accept", "discard", "continue" }) do
  run[name] = function() actions.execute("baton." .. name, { uri = vim.uri_from_fname(file_beside()) }) end
end

function run.diff(text)
  local entry = parse(text, words.diff).pick and choose_compaction("Compare which compaction?") or nil
  session.call("diff", { entry = entry, against = entry and choose_compaction("With which?") })
end

function run.resume(name)
  local path = name ~= "" and vim.uv.fs_realpath(vim.fs.normalize(name))
  local newest = name == ""
    and (sessions(true)[1] or chat.fail("This folder has no Baton session. Try :Baton sessions"))
  session.load(newest and newest.session or path or name)
  chat.open(true)
end

function run.delete()
  local id = choose_session("Delete which session?", true)
  task.confirm("Delete it and its documents for good?", "Delete")
  local message = server.call("baton/session/delete", { session = id }).message
  if id == state.id then session.show(server.call("baton/session/new")) end
  chat.say(message)
end

function run.model(name)
  local none = "No model is set. Add one with :Baton settings"
  name = name ~= "" and name or choose(session.call("models").models, "Use which model?", none, "name", "detail").name
  session.call("setModel", { model = name })
end

function run.pin(text, selection)
  session.call("pin", { text = task.input("Keep word for word: ", selection and selection.text or text) })
end

function run.unpin()
  local pin = choose(session.call("pins").pins, "Remove which pin?", "Nothing is pinned.", "text")
  chat.say(session.call("unpin", { entry = pin.entry }).message)
end

function run.recall(query)
  local hits = session.call("recall", { query = task.input("Recall: ", query) }).hits
  session.call("open", { entry = choose(hits, "Open which result?", "Nothing matches.", "label", "snippet").entry })
end

function run.context()
  session.ensure()
  local usage = assert(state.usage)
  local parts = vim.iter(usage.breakdown):map(function(part) return ("\n%9d  %s"):format(part.tokens, part.name) end)
  chat.say(usage.label .. parts:join(""))
end

function run.settings()
  local buf = vim.uri_to_bufnr(server.call("baton/settings/open").uri)
  local group = api.nvim_create_augroup("baton.settings", {})
  api.nvim_create_autocmd("BufWritePost", { group = group, buffer = buf, callback = server.send_settings })
end

function run.allow(text) approval.answer(text == "always" and "allow_always" or "allow_once") end
function run.refuse(reason) approval.answer("reject_once", reason) end
function run.preview(text) run.handoff("--preview " .. text) end
function run.undo() chat.say(session.call("undo").message) end
function run.compactions() session.call("open", { entry = choose_compaction("Open which compaction?") }) end
function run.sessions() run.resume(choose_session("Go on with which session?")) end
function run.export() session.call("export") end
function run.doctor() server.call("baton/doctor") end

return M

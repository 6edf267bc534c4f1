-- The agent's requests for approval. One waits in the chat until the user turns to it: nothing here moves
-- the cursor or reads a key unasked, so text that is being typed can never answer it.
local chat = require("baton.chat")
local state = require("baton.state")
local status = require("baton.status")
local task = require("baton.task")
local transcript = require("baton.transcript")
local windows = require("baton.windows")

local api = vim.api
local M = {}

local CANCELLED = { outcome = { outcome = "cancelled" } }
local keys = { allow_once = "y", allow_always = "a", reject_once = "n" }
local diff_buffers, origin = {}, 0

local function close_diff()
  local inside = vim.list_contains(diff_buffers, api.nvim_get_current_buf())
  vim.tbl_map(function(buf) pcall(api.nvim_buf_delete, buf, { force = true }) end, diff_buffers) -- they may be gone
  if inside then vim.fn.win_gotoid(origin) end
end

---Answers the open question, if there is one, with `result`, and puts `successor` in its place.
local function settle(result, successor)
  if state.question then state.question.reply(result) end
  state.question = successor
  close_diff()
  transcript.refresh()
  status.refresh()
end

function M.withdraw() settle(CANCELLED) end

function M.on_update(update)
  local call = state.question and state.question.toolCall
  if call and (update.toolCallId == call.toolCallId or update.state == "idle") then M.withdraw() end
end

function M.ask(question)
  if question.sessionId ~= state.id then return CANCELLED end
  for _, option in ipairs(question.options) do
    option.key = vim.fn.keytrans(vim.g.maplocalleader or "\\") .. keys[option.kind]
  end
  if not chat.window() then chat.say("Baton needs your approval: run :Baton review", "warning") end
  return task.wait(function(reply)
    settle(CANCELLED, vim.tbl_extend("error", question, { reply = reply }))
    status.emit("Approval", question.toolCall)
  end)
end

local function open_question() return state.question or chat.fail("Nothing is waiting for approval.", "info") end

---@param kind "allow_once"|"allow_always"|"reject_once"
function M.answer(kind, reason)
  local question = open_question()
  local option = vim.iter(question.options):find(function(offered) return offered.kind == kind end)
  local outcome =
    { outcome = "selected", optionId = (option or chat.fail("That answer is not on offer here.")).optionId }
  outcome.reason = kind == "reject_once" and task.input("Tell the agent why (optional): ", reason) or nil
  if state.question == question then settle({ outcome = outcome }) end
end

function M.map_keys(buf)
  for kind, key in pairs(keys) do
    windows.map(buf, "n", "<LocalLeader>" .. key, kind:gsub("_", " "), function() task.run(M.answer, kind) end)
  end
end

local function open_side(split, name, text, winbar)
  local buf = windows.scratch("baton://" .. name)
  api.nvim_buf_set_lines(buf, 0, -1, false, vim.split(text:gsub("\r?\n$", ""), "\r?\n"))
  vim.cmd(("%s sbuffer %d | setlocal nomodifiable bufhidden=wipe"):format(split, buf))
  vim.bo[buf].filetype, vim.wo[0][0].winbar = vim.filetype.match({ filename = vim.fs.basename(name) }) or "", winbar
  vim.cmd.diffthis()
  M.map_keys(buf)
  windows.map(buf, "n", "q", "decide later", close_diff)
  return buf
end

local function open_diff(call, options)
  local function hint(option)
    local name = status.fit(option.name, math.max(10, math.floor(vim.o.columns / 2) - 32))
    return status.item(option.key, "BatonKey") .. status.item(" " .. name .. "  ")
  end
  close_diff()
  origin = api.nvim_get_current_win()
  local title = status.bar(status.item(call.detail), hint({ key = "q", name = "Later" }))
  local answers = " " .. vim.iter(options):map(hint):join(""):sub(1, -3)
  local path = vim.fn.fnamemodify(call.diff.path, ":.")
  diff_buffers = { open_side("tab", "before/" .. path, call.diff.oldText, title) }
  diff_buffers[2] = open_side("rightbelow vertical", "after/" .. path, call.diff.newText, answers)
  windows.pair(unpack(vim.tbl_map(windows.showing, diff_buffers)))
  vim.cmd("silent! normal! G99[c")
end

---Shows an edit as a diff in a tab page of its own, or lists the answers to anything else.
function M.review()
  vim.cmd.stopinsert()
  task.pause() -- until Insert mode has ended
  local question = open_question()
  if question.toolCall.diff then return open_diff(question.toolCall, question.options) end
  chat.open()
  vim.cmd.redraw()
  local option = task.select(question.options, question.toolCall.title, function(offered) return offered.name end)
  if state.question == question then M.answer(option.kind) end
end

return M

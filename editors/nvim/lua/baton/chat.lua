-- The chat's two windows: the conversation above the prompt.
local transcript = require("baton.transcript")
local windows = require("baton.windows")

local api = vim.api
local M = {}

local PROMPT_HEIGHT, MIN_WIDTH = 5, 44
local PLAIN = [[setlocal wrap linebreak breakindent smoothscroll winfixbuf winfixwidth scrolloff=0 signcolumn=no nolist
  \ nonumber norelativenumber nocursorline nospell nofoldenable foldcolumn=0 colorcolumn= statuscolumn=\  fillchars+=eob:\ ]]
local CHAT = [[conceallevel=2 concealcursor=nc formatlistpat=^\ *[-*▌┆▸▾]\  breakindentopt=list:-1
  \ winbar=%{%v:lua.require'baton.status'.chat_bar()%}]]
local PROMPT = [[winfixheight winbar=%{%v:lua.require'baton.status'.prompt_bar()%}]]
local prompt

function M.prompt_buffer()
  prompt = prompt and api.nvim_buf_is_loaded(prompt) and prompt or windows.scratch("baton://prompt")
  return prompt
end

function M.window() return windows.showing(transcript.buffer()) end

local function furnish(win, filetype, options)
  api.nvim_win_call(win, function() vim.cmd(PLAIN .. " " .. options) end)
  local buf = api.nvim_win_get_buf(win)
  require("baton.actions").map_keys(buf, filetype)
  vim.bo[buf].filetype = filetype -- last, so that the user's FileType autocommands have the final word
end

---@param focus? boolean Move to the prompt.
function M.open(focus)
  local top, bottom = M.window(), windows.showing(M.prompt_buffer())
  if not (top and bottom) then
    local options = require("baton.config").get()
    local width = options.width >= 1 and options.width or math.max(MIN_WIDTH, options.width * vim.o.columns)
    local side = options.side == "left" and "left" or "right"
    top = top
      or api.nvim_open_win(transcript.buffer(), false, { split = side, win = -1, width = vim.fn.float2nr(width) })
    bottom = bottom or api.nvim_open_win(prompt, false, { split = "below", win = top, height = PROMPT_HEIGHT })
    furnish(top, "baton", CHAT)
    furnish(bottom, "batonprompt", PROMPT)
    windows.pair(top, bottom)
    transcript.draw()
    transcript.scroll_to_end(top)
  end
  if focus then api.nvim_set_current_win(bottom) end
end

function M.close()
  if vim.fn.winnr("$") <= 2 then vim.cmd("topleft vnew") end
  api.nvim_win_close(assert(M.window()), true)
end

---Tells the user. In the chat when it is on show, since a long notification would take a key to dismiss.
---@param level? "info"|"warning"|"error"
function M.say(text, level)
  local levels = { warning = vim.log.levels.WARN, error = vim.log.levels.ERROR }
  if not M.window() then return vim.notify(text, levels[level] or vim.log.levels.INFO, { title = "Baton" }) end
  transcript.apply({ sessionUpdate = "notice", text = text, level = level })
  transcript.scroll_to_end(M.window())
end

---Tells the user why the running task ends here.
---@return any
function M.fail(text, level)
  if text then M.say(text, level or "error") end
  return require("baton.task").stop()
end

return M
